"""Each coding agent, run headless in a sandbox against a scripted model.

The user has trusted the project and allowed edits. No MCP tool is approved here, unless the client
has no project setting for that.
"""

import json

from model import scripted_model, use


class Agent:
    """A subclass has `prepare`, which configures its client and returns the command to run, and
    `edit`, which returns the turns that replace whole lines of a file with the client's own tool.
    """

    def __init__(self, sandbox):
        self.sandbox = sandbox
        # It stays the same when the sandbox moves on to another worktree.
        self.main_checkout = sandbox.project

    def call(self, tool, **arguments):
        """The turn that calls one of testloop's tools."""
        return use(self.TOOL_PREFIX + tool, **arguments)

    def play(self, *turns):
        """Returns what the model heard before its first turn, and after each but its last."""
        with scripted_model(self.sandbox, turns) as model:
            self.sandbox.run(*self.prepare(model.url), seconds=120)
        return model.heard()

    def converse(self, *turns):
        """As `play`, where the model must get all of these turns and no more."""
        heard = self.play(*turns)
        assert len(heard) == len(turns), heard[1:]
        return heard


class ClaudeCode(Agent):
    TOOL_PREFIX = "mcp__testloop__"

    def edit(self, path, old, new):
        path = str(path)
        return [
            use("Read", file_path=path),
            use("Edit", file_path=path, old_string=old, new_string=new),
        ]

    def prepare(self, url):
        trust = {"projects": {str(self.main_checkout): {"hasTrustDialogAccepted": True}}}
        self.sandbox.write({".claude.json": json.dumps(trust)}, under=self.sandbox.home)
        return ["claude", "-p", "Go", "--permission-mode", "acceptEdits"]


class Codex(Agent):
    TOOL_PREFIX = "mcp__testloop."
    CONFIG = """\
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features = {{ apps = false, plugins = false }}
model_providers.scripted = {{ name = "scripted", base_url = "{url}/v1" }}
"""

    def edit(self, path, old, new):
        removed = [f"-{line}" for line in old.splitlines()]
        added = [f"+{line}" for line in new.splitlines()]
        name = path.relative_to(self.sandbox.project)
        lines = ["*** Begin Patch", f"*** Update File: {name}", "@@", *removed, *added]
        return [use("apply_patch", patch="\n".join([*lines, "*** End Patch\n"]))]

    def prepare(self, url):
        sandbox = self.sandbox
        sandbox.write({".codex/config.toml": self.CONFIG.format(url=url)}, under=sandbox.home)
        # Codex will not set itself up in a home that is inside the temporary folder.
        (sandbox.folder / "tmp").mkdir(exist_ok=True)
        sandbox.env["TMPDIR"] = str(sandbox.folder / "tmp")
        # The last flag stands for the user's approval of each hook in /hooks.
        options = ["--trust", "--sandbox", "workspace-write", "--dangerously-bypass-hook-trust"]
        return ["codex", "exec", *options, "Go"]


class Gemini(Agent):
    TOOL_PREFIX = "mcp_testloop_"
    SETTINGS = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    }

    def edit(self, path, old, new):
        change = {"old_string": old, "new_string": new, "instruction": "Replace it."}
        return [use("replace", file_path=str(path), **change)]

    def prepare(self, url):
        sandbox = self.sandbox
        files = {
            ".gemini/settings.json": json.dumps(self.SETTINGS),
            ".gemini/trustedFolders.json": json.dumps({str(sandbox.project): "TRUST_FOLDER"}),
        }
        sandbox.write(files, under=sandbox.home)
        sandbox.env |= {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}
        return ["gemini", "-p", "Go", "--model", "gemini-2.5-pro", "--approval-mode", "auto_edit"]


class Copilot(Agent):
    TOOL_PREFIX = "testloop-"

    def edit(self, path, old, new):
        return [use("edit", path=str(path), old_str=old, new_str=new)]

    def prepare(self, url):
        self.sandbox.env |= {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": url,
            "COPILOT_PROVIDER_API_KEY": "dummy",
            "COPILOT_MODEL": "claude-sonnet-4.5",
        }
        # It has no project setting that approves a server's tools.
        allowed = ["--allow-tool=write", "--allow-tool=testloop"]
        return ["copilot", "-p", "Go", "--trust-folder", *allowed]


class OpenCode(Agent):
    TOOL_PREFIX = "testloop_"

    def edit(self, path, old, new):
        path = str(path)
        return [
            use("read", filePath=path),
            use("edit", filePath=path, oldString=old, newString=new),
        ]

    def prepare(self, url):
        settings = {
            "autoupdate": False,
            "share": "disabled",
            "model": "anthropic/claude-sonnet-4-5",
            "provider": {"anthropic": {"options": {"baseURL": f"{url}/v1"}}},
        }
        self.sandbox.env |= {
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        }
        return ["opencode", "run", "--pure", "Go"]


# By the name that `testloop install` takes.
AGENTS = {
    "claude-code": ClaudeCode,
    "codex": Codex,
    "gemini": Gemini,
    "copilot": Copilot,
    "opencode": OpenCode,
}
