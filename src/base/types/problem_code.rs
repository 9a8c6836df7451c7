//! The stable names of problems, and what each means. The reference lists them from here.

use super::word_enum;

/// A meaning is no doc comment, which would be copied into the schema of every result.
macro_rules! problem_codes {
    ($($variant:ident = $word:literal: $meaning:literal,)+) => {
        word_enum!(
            /// Programs branch on these, and stored runs hold them, so a released one is never removed.
            ProblemCode { $($variant = $word),+ }
        );

        impl ProblemCode {
            pub const MEANINGS: &[(Self, &str)] = &[$((Self::$variant, $meaning)),+];
        }
    };
}

problem_codes! {
    AmbiguousCase = "ambiguous-case":
        "The name fits several cases. Give the full id.",
    BadArgument = "bad-argument":
        "An argument is missing, unknown or out of range. The reply names it.",
    BadConfig = "bad-config":
        "A file of settings cannot be read, or has a wrong key or value. The reply names the file and the key.",
    BadContract = "bad-contract":
        "A scenario's contract has no check, several checks, or an invalid one.",
    BadGroundTruth = "bad-ground-truth":
        "A scenario's file of labelled rows cannot be read, or lacks a column.",
    BadInput = "bad-input":
        "A scenario's input has no text, too many turns, or lacks a variable that a contract uses.",
    BadPack = "bad-pack":
        "A task pack or a file of evals lacks a file, or has one that cannot be used.",
    BadToken = "bad-token":
        "The file that holds the HTTP token is empty. Delete it to have a new one made.",
    BaseIsHead = "base-is-head":
        "Nothing differs from the base, so there is no change to judge. Pass an earlier `base`.",
    BudgetTooSmall = "budget-too-small":
        "`maxTrials` or `maxCostUsd` has no room for the next rollout.",
    BuildFailed = "build-failed":
        "The tests do not compile or load.",
    BundleChanged = "bundle-changed":
        "A published bundle was edited. Restore it, edit scenario.yaml, and publish again.",
    Cancelled = "cancelled":
        "The run was stopped. It has the results that it had by then.",
    CannotListen = "cannot-listen":
        "The HTTP address is taken or not allowed.",
    CannotSelect = "cannot-select":
        "The suite can only run whole, and the call needs a part of it. Give it a `rerun` template.",
    CheckoutFailed = "checkout-failed":
        "git could not write a commit to a temporary folder. Check the free space.",
    CycleOpen = "cycle-open":
        "A test cycle is open already. Resume or discard it.",
    DeadGlob = "dead-glob":
        "A pattern in testloop.toml matches no file.",
    DemoFailed = "demo-failed":
        "A reply in `testloop demo` was not the expected one. Check that python3, git and sh work.",
    DubiousOwnership = "dubious-ownership":
        "git refuses a repository that another user owns.",
    Duplicate = "duplicate":
        "Two inputs of a scenario have the same text.",
    DuplicateId = "duplicate-id":
        "Two inputs of a scenario have the same id.",
    EditBudgetExceeded = "edit-budget-exceeded":
        "The skill was edited in more places, or more lines, than this step allows. No trial was run.",
    EmptyAnswerPasses = "empty-answer-passes":
        "An empty answer would meet every contract of an input. Add a `must`.",
    EndedEarly = "ended-early":
        "The runner exited before it had run every test, as when a test ends the process.",
    ExpectedUnread = "expected-unread":
        "An input has `expected`, and no contract reads it.",
    FileExists = "file-exists":
        "The call would write over a file. Move it aside first.",
    FileTooNew = "file-too-new":
        "A newer testloop wrote this file. Upgrade. The file is untouched.",
    FocusedTest = "focused-test":
        "A test is marked `only` or focused, so the runner left others out.",
    FolderTooLarge = "folder-too-large":
        "A skill's or a task's folder is over its size limit.",
    ForeignLedger = "foreign-ledger":
        "skillopt.jsonl is there, and this project's store does not know its trials. Move it away.",
    GitFailed = "git-failed":
        "A call to git failed. The reply has git's own message.",
    IdlePersona = "idle-persona":
        "No input of a scenario has this persona.",
    InfrastructureError = "infrastructure-error":
        "A trial failed for a reason other than the skill, such as an outage. It is left out of the score.",
    InternalError = "internal-error":
        "A fault in testloop. If it repeats, report it.",
    Interrupted = "interrupted":
        "The server ended during the run. Run it again.",
    IoError = "io-error":
        "A file could not be read or written. The reply has the system's reason.",
    MissingKey = "missing-key":
        "A variable that holds a key is not set in the server's environment.",
    ModelError = "model-error":
        "A model gave no usable answer. Nothing was written.",
    ModelRefused = "model-refused":
        "A model's API rejected the key, the model's name or the address.",
    NearDuplicate = "near-duplicate":
        "Two inputs of a scenario are nearly the same.",
    NoBaseline = "no-baseline":
        "The optimization has no logged step yet. Measure the skill as it is first.",
    NoBundle = "no-bundle":
        "The scenario has not been published.",
    NoChecks = "no-checks":
        "The gates have no check that can fail. `testloop init` writes a start.",
    NoExpected = "no-expected":
        "An input lacks `expected`, so the contracts that read it are skipped.",
    NoGit = "no-git":
        "The call needs a git repository with a commit.",
    NoInputs = "no-inputs":
        "The scenario has no input.",
    NoMergeBase = "no-merge-base":
        "This clone does not show where the branch left its base. Pass `--fetch`.",
    NoModel = "no-model":
        "The call needs a model, and none is configured.",
    NoProposal = "no-proposal":
        "The model proposed no usable edit of the skill.",
    NoOpenCycle = "no-open-cycle":
        "The call needs an open test cycle. `check_change` needs none.",
    NoRunner = "no-runner":
        "No test suite was found. Check `--root`, or describe one in testloop.toml.",
    NoSnapshots = "no-snapshots":
        "This runner's snapshots cannot be updated through testloop.",
    NoVerdict = "no-verdict":
        "Errors left too little evidence for a decision.",
    NotAFlake = "not-a-flake":
        "Only a case that is classified as a flake can be quarantined.",
    NotARegressionCase = "not-a-regression-case":
        "The case is not shown to fail without the fix.",
    NotATestRun = "not-a-test-run":
        "The run is of another kind than the call needs.",
    NotComparable = "not-comparable":
        "One of the runs is unfinished, has a problem, or is of a kind that cannot be compared.",
    NotMeasured = "not-measured":
        "The skill on disk has not been measured. Call `run_rollout` on selection first.",
    NotQuarantined = "not-quarantined":
        "The case is not in quarantine.",
    NothingRan = "nothing-ran":
        "No test was found or selected, or all were skipped. That is never green.",
    NothingToApprove = "nothing-to-approve":
        "No check or cycle has an open finding.",
    NothingToCheck = "nothing-to-check":
        "No `must` or `must_not` applies to an input, so it could not fail.",
    NothingToRun = "nothing-to-run":
        "`only_failed` was passed, and no case was red.",
    OptimizationBusy = "optimization-busy":
        "A rollout is still running. Wait for it, or cancel it.",
    OptimizationExists = "optimization-exists":
        "Another optimization has this name, folder or config.",
    OptimizationFinalized = "optimization-finalized":
        "The test tasks have been scored, and that ends an optimization for good.",
    OptimizationOff = "optimization-off":
        "A person paused the optimization. `init_optimization` resumes it.",
    OptimizationStopped = "optimization-stopped":
        "The optimization has reached a limit. Finalize it.",
    PathOutsideRoot = "path-outside-root":
        "A path leads out of the project, or into another worktree.",
    ProtocolError = "protocol-error":
        "What started `testloop serve` did not speak MCP.",
    PushNotCheckedOut = "push-not-checked-out":
        "A pre-push hook was asked about a commit that is not the working tree's.",
    QueueFull = "queue-full":
        "The server is at its limit of jobs. Wait for one, or cancel it.",
    ReportMissing = "report-missing":
        "The test command wrote no report, or a folder holds none.",
    ReportUnreadable = "report-unreadable":
        "A report is cut off, too deep, or in no known format.",
    ResultsUnreadable = "results-unreadable":
        "What the runner printed disagrees with its own totals, as when a test prints results.",
    RunnerFailed = "runner-failed":
        "The runner failed, and no failing test explains it.",
    RunnerMissing = "runner-missing":
        "A program is not installed, or not on the server's PATH.",
    SameWords = "same-words":
        "Two inputs of a scenario say the same, and demand different things.",
    ScenarioNotReady = "scenario-not-ready":
        "The scenario lacks something. The reply lists the steps in order.",
    SkillMissing = "skill-missing":
        "The folder has no SKILL.md.",
    SkillTooLarge = "skill-too-large":
        "The skill's folder is over `maxSkillBytes`. No trial was run.",
    SnapshotsWritten = "snapshots-written":
        "The run rewrote snapshots, so it proves nothing. Review them, and run again.",
    StagingConflict = "staging-conflict":
        "The folder that a skill or a pack would be copied to holds other files.",
    Stale = "stale":
        "An input changed during the run. Run it again, or list what the tests write under `outputs`.",
    StateCommitted = "state-committed":
        "git tracks `.testloop/state`, which CI cannot trust. Remove it from the repository.",
    StateDeleted = "state-deleted":
        "`.testloop/state` was deleted during the call. Repeat it.",
    StepPending = "step-pending":
        "A measured edit has not been logged. Call `log_step`.",
    StoreError = "store-error":
        "The store cannot be read or written: the disk is full, the folder is read-only, or the file is damaged.",
    StoreTooNew = "store-too-new":
        "A newer testloop wrote the store. Upgrade. The store is untouched.",
    SurfaceUnchecked = "surface-unchecked":
        "A surface has no check that can fail.",
    TargetMute = "target-mute":
        "The agent under test gave no answer in the first trials.",
    TestSplitLocked = "test-split-locked":
        "The test tasks are scored once, by `finalize_optimization`.",
    TestingSessionClosed = "testing-session-closed":
        "The session has stopped. Start another.",
    TestingSessionDamaged = "testing-session-damaged":
        "The session's log holds no event.",
    TestingSessionExists = "testing-session-exists":
        "A session has that id already.",
    TestingSessionInvalid = "testing-session-invalid":
        "A session's files disagree with each other.",
    TestingSessionPrivacyRejected = "testing-session-privacy-rejected":
        "The text holds a secret or a personal detail. Nothing was stored.",
    TestingSessionReadOnly = "testing-session-read-only":
        "The call or the path would change the project during a testing session.",
    TestingSessionTooNew = "testing-session-too-new":
        "A newer tool wrote the session. Its files are untouched.",
    TestingSessionUnknown = "testing-session-unknown":
        "No session has that id, or none is open.",
    Timeout = "timeout":
        "The runner reached `timeout_seconds`.",
    TooManyFailures = "too-many-failures":
        "An imported report has more red cases than are stored.",
    TreeChanged = "tree-changed":
        "The project's files changed while a check ran. Run again, or list what it writes under `outputs`.",
    UnknownBundle = "unknown-bundle":
        "The scenario has no bundle with that number or tag.",
    UnknownCase = "unknown-case":
        "No case, file or folder has that name.",
    UnknownCheck = "unknown-check":
        "A surface names a check that does not exist.",
    UnknownOptimization = "unknown-optimization":
        "No optimization has that name, or none was started.",
    UnknownPersona = "unknown-persona":
        "An input names a persona that the scenario lacks.",
    UnknownRevision = "unknown-revision":
        "This clone lacks the commit, branch or tag. In CI, pass `--fetch`.",
    UnknownRun = "unknown-run":
        "No run has that id, or nothing has run yet.",
    UnknownScenario = "unknown-scenario":
        "No scenario has that name.",
    UnknownStory = "unknown-story":
        "An input names a story that the scenario lacks.",
    UnknownSuite = "unknown-suite":
        "No suite has that name. `project_status` lists them.",
    UnlikeRuns = "unlike-runs":
        "The two runs differ in more than what is under test.",
    UnmappedFiles = "unmapped-files":
        "A changed file is in no surface. Add it to one, or to `ignore` in `[gates]`.",
    UnsoundTask = "unsound-task":
        "A task's own solution fails it, or doing nothing passes it.",
    UnsupportedPath = "unsupported-path":
        "A path holds a link or a character that cannot be used there.",
    UnsupportedVersion = "unsupported-version":
        "The runner is of a version that testloop cannot read.",
}
