<?php

// Follows PHPUnit 10 and later. A tracer gets every event, so it needs no interface that only some versions have.

namespace Testloop;

use PHPUnit\Event;
use PHPUnit\Event\Code;
use PHPUnit\Event\Test;
use PHPUnit\Event\TestRunner;
use PHPUnit\Framework\TestCase;
use PHPUnit\Framework\TestSuite;
use PHPUnit\TestRunner\TestResult;
use PHPUnit\TextUI\Configuration\Registry;

final class Tracer implements Event\Tracer\Tracer
{
    /** For each event, the setting that makes it red and the list of the result that holds it. */
    private const ISSUES = [
        Test\WarningTriggered::class => ['failOnWarning', 'warnings'],
        Test\PhpWarningTriggered::class => ['failOnWarning', 'phpWarnings'],
        Test\NoticeTriggered::class => ['failOnNotice', 'notices'],
        Test\PhpNoticeTriggered::class => ['failOnNotice', 'phpNotices'],
        Test\DeprecationTriggered::class => ['failOnDeprecation', 'deprecations'],
        Test\PhpDeprecationTriggered::class => ['failOnDeprecation', 'phpDeprecations'],
    ];

    /** @var array<string, string> The lists that the running test may have added to, with their settings. */
    private array $issueLists = [];
    private bool $hasPlan = false;

    private function __construct(private readonly Reporter $reporter)
    {
    }

    /** Returns the configuration file. */
    public static function attach(Reporter $reporter): ?string
    {
        Event\Facade::instance()->registerTracer(new self($reporter));

        return Registry::get()->hasConfigurationFile() ? Registry::get()->configurationFile() : null;
    }

    public function trace(Event\Event $event): void
    {
        match ($event::class) {
            TestRunner\ExecutionStarted::class => $this->plan(),
            TestRunner\ExecutionFinished::class => $this->reporter->end(),
            Test\PreparationStarted::class => $this->start($event->test()),
            Test\Finished::class => $this->finish($event->test()),
            Test\Failed::class, Test\AttemptFailed::class => $this->note($event, self::thrown($event, 'assertion')),
            Test\Errored::class, Test\AttemptErrored::class => $this->note($event, self::thrown($event, 'exception')),
            Test\Skipped::class => $this->noteIssue($event, 'failOnSkipped', $event->message(), 'skip'),
            Test\MarkedIncomplete::class
                => $this->noteIssue($event, 'failOnIncomplete', $event->throwable()->message(), 'skip'),
            Test\ConsideredRisky::class => $this->noteIssue($event, 'failOnRisky', $event->message(), null),
            Test\PhpunitErrorTriggered::class => $this->noteUnusableTest($event),
            Test\BeforeFirstTestMethodErrored::class, Test\BeforeFirstTestMethodFailed::class
                => $this->failClass($event),
            Test\AfterLastTestMethodErrored::class, Test\AfterLastTestMethodFailed::class => $this->reporter->result(
                $this->reporter->ids->ofClass($event->testClassName()),
                self::thrown($event, 'fixture'),
            ),
            Event\TestSuite\Skipped::class => $this->skipSuite($event->testSuite()),
            Event\TestSuite\Started::class, Event\TestSuite\Finished::class => $this->reporter->finish(),
            default => $this->watchForIssue($event),
        };
    }

    /** Events carry only a copy of the suite. The one that will run is an argument of their sender. */
    private function plan(): void
    {
        $this->reporter->finish();
        $this->hasPlan = true;
        $ids = $this->reporter->ids;
        $this->reporter->plan(findOnStack(TestSuite::class), fn (object $test): string => $test instanceof TestCase
            ? $ids->ofMethod($test::class, $test->name(), $test->usesDataProvider() ? $test->dataName() : null)
            : $ids->ofFile($test->toString()));
    }

    private function identify(Code\Test $test): string
    {
        if (!$test instanceof Code\TestMethod) {
            return $this->reporter->ids->ofFile($test->file());
        }
        $data = $test->testData();
        $dataSet = $data->hasDataFromDataProvider() ? $data->dataFromDataProvider()->dataSetName() : null;

        return $this->reporter->ids->ofMethod($test->className(), $test->methodName(), $dataSet);
    }

    private function start(Code\Test $test): void
    {
        $line = $test instanceof Code\TestMethod ? $test->line() : 1;
        $this->reporter->start($this->identify($test), $test->file(), $line);
    }

    /** @param array<string, mixed> $fields */
    private function note(Event\Event $event, array $fields): void
    {
        $this->start($event->test());
        $this->reporter->note($fields);
    }

    /** An issue is red only under its setting. */
    private function noteIssue(Event\Event $event, string $setting, string $message, ?string $otherwise): void
    {
        if (self::isSet($setting)) {
            $this->note($event, Reporter::failure('assertion', '', "{$setting}: {$message}", ''));
        } elseif ($otherwise !== null) {
            $this->note($event, ['outcome' => $otherwise]);
        }
    }

    /** As when its data provider throws, which keeps it out of the suite. */
    private function noteUnusableTest(Test\PhpunitErrorTriggered $event): void
    {
        $this->note($event, Reporter::failure($this->hasPlan ? 'exception' : 'load', '', $event->message(), ''));
    }

    private function watchForIssue(Event\Event $event): void
    {
        [$setting, $list] = self::ISSUES[$event::class] ?? [null, null];
        if ($setting !== null && self::isSet($setting)) {
            $this->issueLists[$list] = $setting;
        }
    }

    /** Only PHPUnit's result tells which issues count, after `@`, the baseline and the limits of `source`. */
    private function finish(Code\Test $test): void
    {
        foreach ($this->issueLists as $list => $setting) {
            $result = TestResult\Facade::result();
            foreach (method_exists($result, $list) ? $result->$list() : [] as $issue) {
                if (isset($issue->triggeringTests()[$test->id()])) {
                    $frame = "{$issue->file()}:{$issue->line()}";
                    $message = "{$setting}: {$issue->description()}";
                    $this->reporter->note(Reporter::failure('assertion', '', $message, $frame));
                }
            }
        }
        $this->issueLists = [];
        $this->reporter->finish();
    }

    /** As in PHPUnit 9, the class's first test takes the error, and the others are skipped. */
    private function failClass(Event\Event $event): void
    {
        $ids = $this->reporter->testsOf($event->testClassName());
        $first = array_shift($ids) ?? $this->reporter->ids->ofClass($event->testClassName());
        $this->reporter->result($first, self::thrown($event, 'fixture'));
        foreach ($ids as $id) {
            $this->reporter->result($id, ['outcome' => 'skip']);
        }
    }

    private function skipSuite(Event\TestSuite\TestSuite $suite): void
    {
        foreach ($suite->tests() as $test) {
            $this->reporter->result($this->identify($test), ['outcome' => 'skip']);
        }
    }

    /** @return array<string, mixed> */
    private static function thrown(Event\Event $event, string $kind): array
    {
        $compares = method_exists($event, 'hasComparisonFailure') && $event->hasComparisonFailure();
        $failure = $compares ? $event->comparisonFailure() : null;
        $comparison = $failure === null ? null : (object) [
            'expected' => $failure->expected(),
            'actual' => $failure->actual(),
            'diff' => $failure->diff(),
        ];
        $error = $event->throwable();

        return Reporter::failure($kind, $error->className(), $error->message(), $error->stackTrace(), $comparison);
    }

    private static function isSet(string $setting): bool
    {
        $configuration = Registry::get();
        $holds = fn (string $name): bool => method_exists($configuration, $name) && $configuration->$name();

        return ($holds($setting) || $holds('failOnAllIssues')) && !$holds('doNot' . ucfirst($setting));
    }
}
