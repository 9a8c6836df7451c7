<?php

// Follows PHPUnit 9.

namespace Testloop;

use PHPUnit\Framework\AssertionFailedError;
use PHPUnit\Framework\ExceptionWrapper;
use PHPUnit\Framework\ExpectationFailedException;
use PHPUnit\Framework\SyntheticError;
use PHPUnit\Framework\Test;
use PHPUnit\Framework\TestCase;
use PHPUnit\Framework\TestListener;
use PHPUnit\Framework\TestSuite;
use PHPUnit\Framework\Warning;
use PHPUnit\TextUI\Command;
use PHPUnit\Util\Filter;
use Throwable;

final class Listener implements TestListener
{
    /** @var Reporter */
    private $reporter;
    /** @var array<string, mixed> PHPUnit's command line, parsed. */
    private $arguments;
    /** @var list<TestSuite> Those that have started and not ended. */
    private $suites = [];

    /** Returns the configuration file. */
    public static function attach(Reporter $reporter, Command $command): ?string
    {
        $listener = new self();
        $listener->reporter = $reporter;
        $add = function () use ($listener): array {
            $this->arguments['listeners'][] = $listener;

            return $this->arguments;
        };
        $listener->arguments = \Closure::bind($add, $command, Command::class)();

        return $listener->arguments['configuration'] ?? null;
    }

    public function startTestSuite(TestSuite $suite): void
    {
        if ($this->suites === []) {
            $this->reporter->plan($suite, [$this, 'identify']);
        }
        $this->suites[] = $suite;
    }

    public function endTestSuite(TestSuite $suite): void
    {
        array_pop($this->suites);
        if ($this->suites === []) {
            $this->reporter->end();
        }
    }

    public function identify(Test $test, TestSuite $parent): string
    {
        $ids = $this->reporter->ids;
        if (!$test instanceof TestCase) {
            return $ids->ofFile($test->getName());
        }
        $class = get_class($test);
        $method = $test->getName(false);
        if (strpos($class, 'PHPUnit\\Framework\\') === 0 && !method_exists($test, $method)) {
            // It stands in for a class with no tests, or for a method whose data provider failed.
            [$class, $method] = explode('::', $parent->getName()) + [1 => $method];

            return class_exists($class, false) ? $ids->ofMethod($class, $method) : $test->toString();
        }

        return $ids->ofMethod($class, $method, $test->usesDataProvider() ? $test->dataName() : null);
    }

    public function startTest(Test $test): void
    {
        if ($test instanceof TestSuite) {
            return;
        }
        if (!$test instanceof TestCase || !method_exists($test, $test->getName(false))) {
            $this->reporter->start($this->identify($test, end($this->suites)));

            return;
        }
        $method = new \ReflectionMethod($test, $test->getName(false));
        $hooks = \PHPUnit\Util\Test::getHookMethods(get_class($test));
        $id = in_array($method->name, $hooks['afterClass'], true)
            ? $this->reporter->ids->ofClass(get_class($test))
            : $this->identify($test, end($this->suites));
        $this->reporter->start($id, $method->getFileName(), $method->getStartLine());
    }

    public function endTest(Test $test, float $time): void
    {
        $this->reporter->finish();
    }

    public function addError(Test $test, Throwable $t, float $time): void
    {
        $this->addRed($test, $t, 'exception');
    }

    public function addFailure(Test $test, AssertionFailedError $e, float $time): void
    {
        $this->addRed($test, $e, get_class($e) === SyntheticError::class ? 'fixture' : 'assertion');
    }

    public function addWarning(Test $test, Warning $e, float $time): void
    {
        $this->addIssue($test, $e, 'failOnWarning', 'pass');
    }

    public function addRiskyTest(Test $test, Throwable $t, float $time): void
    {
        $this->addIssue($test, $t, 'failOnRisky', 'pass');
    }

    public function addIncompleteTest(Test $test, Throwable $t, float $time): void
    {
        $this->addIssue($test, $t, 'failOnIncomplete', 'skip');
    }

    public function addSkippedTest(Test $test, Throwable $t, float $time): void
    {
        $this->addIssue($test, $t, 'failOnSkipped', 'skip');
    }

    /** An issue is red only under its setting. */
    private function addIssue(Test $test, Throwable $issue, string $setting, string $otherwise): void
    {
        $configuration = $this->arguments['configurationObject'] ?? null;
        if ($this->arguments[$setting] ?? ($configuration !== null && $configuration->phpunit()->$setting())) {
            $this->addRed($test, $issue, 'assertion', "{$setting}: ");
        } elseif ($test instanceof TestSuite) {
            foreach ($test as $member) {
                $this->reporter->result($this->identify($member, $test), ['outcome' => $otherwise]);
            }
        } else {
            $this->startTest($test);
            $this->reporter->note(['outcome' => $otherwise]);
        }
    }

    private function addRed(Test $test, Throwable $error, string $kind, string $lead = ''): void
    {
        $name = $error instanceof ExceptionWrapper ? $error->getClassName() : get_class($error);
        $failure = $error instanceof ExpectationFailedException ? $error->getComparisonFailure() : null;
        $comparison = $failure === null ? null : (object) [
            'expected' => $failure->getExpectedAsString() ?: self::scalar($failure->getExpected()),
            'actual' => $failure->getActualAsString() ?: self::scalar($failure->getActual()),
            'diff' => $failure->getDiff(),
        ];
        $frames = Filter::getFilteredStacktrace($error);
        $this->startTest($test);
        $this->reporter->note(Reporter::failure($kind, $name, $lead . $error->getMessage(), $frames, $comparison));
    }

    /** @param mixed $value */
    private static function scalar($value): string
    {
        return is_scalar($value) || $value === null ? var_export($value, true) : '';
    }
}
