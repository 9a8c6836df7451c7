<?php

/*
 * Writes one event to a line as the tests run, whatever the version of PHPUnit.
 *
 * A test may be given several outcomes, as when it fails and is risky too, and its end is not always
 * announced. So its first red outcome is held until it ends or anything else begins.
 */

namespace Testloop;

use PHPUnit\Framework\TestSuite;

final class Reporter
{
    private const MAX_TEXT_BYTES = 8000;
    private const FATAL_ERRORS = E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR;

    /** @var Ids */
    public $ids;
    /** @var resource */
    private $file;
    /** @var int|false */
    private $owner;
    /** @var Control */
    private $control;
    /** @var Selection|null */
    private $selection;
    /** @var array<string, mixed>|null The result so far of the test that is running. */
    private $current;
    /** @var float */
    private $startTime = 0.0;

    public function __construct(string $path, Control $control)
    {
        $this->file = fopen($path, 'a');
        $this->owner = getmypid();
        $this->control = $control;
        $this->ids = new Ids($control->folder);
        register_shutdown_function([$this, 'onShutdown']);
    }

    /**
     * The fields that describe a failure. `$frames` has one FILE:LINE to a line.
     *
     * @return array<string, mixed>
     */
    public static function failure(
        string $kind,
        string $name,
        string $message,
        string $frames,
        ?object $comparison = null
    ): array {
        $cut = function (string $text): string {
            return substr(trim($text), 0, self::MAX_TEXT_BYTES);
        };
        $stack = $cut($message) . "\n" . preg_replace('/^(?=.)/m', '    at ', $cut($frames));
        $thrown = ['name' => $name, 'message' => $cut($message), 'stack' => $stack];
        if ($comparison !== null) {
            $thrown['stack'] .= "\n" . $cut($comparison->diff);
            if ($comparison->expected !== '' || $comparison->actual !== '') {
                $thrown += ['expected' => $cut($comparison->expected), 'actual' => $cut($comparison->actual)];
            }
        }

        return ['outcome' => $kind === 'assertion' ? 'fail' : 'error', 'kind' => $kind, 'thrown' => $thrown];
    }

    /**
     * Narrows the suite. When there is nothing to run, the process ends here.
     *
     * @param callable(object, TestSuite): string $identify
     */
    public function plan(TestSuite $root, callable $identify): void
    {
        $this->selection = new Selection($root, $this->control, $identify);
        $wanted = $this->selection->wanted;
        if ($this->control->values('list') !== []) {
            foreach ($wanted as $id => $_) {
                $this->write('listed', ['id' => $id]);
            }
            $wanted = [];
        }
        $this->write('plan', ['cases' => count($wanted)]);
        if ($wanted === [] && ($this->control->values('list') !== [] || !$this->control->wants(''))) {
            $this->end();
            exit(0);
        }
    }

    public function start(string $id, ?string $file = null, int $line = 1): void
    {
        if (($this->current['id'] ?? null) === $id) {
            return;
        }
        $this->finish();
        $path = $file === null ? null : $this->inside('root', $file);
        $location = $path === null ? null : ['file' => $path, 'line' => $line];
        $isPlanned = isset($this->selection->wanted[$id]);
        $this->current = ['id' => $id, 'test' => $isPlanned, 'outcome' => 'pass', 'location' => $location];
        $this->startTime = hrtime(true) / 1e9;
        $this->write('start', ['id' => $id, 'location' => $location]);
    }

    /** @param array<string, mixed> $fields */
    public function note(array $fields): void
    {
        if ($this->current !== null && !isset($this->current['thrown'])) {
            $this->current = $fields + $this->current;
        }
    }

    public function finish(): void
    {
        $result = $this->current;
        $this->current = null;
        if ($result === null) {
            return;
        }
        if (isset($this->selection->prerequisites[$result['id']])) {
            // It was not asked for, so it is news only when it keeps a wanted test from running.
            if (!isset($result['thrown'])) {
                $this->write('stop', ['id' => $result['id']]);

                return;
            }
            $result['kind'] = 'fixture';
        }
        $this->write('result', $result + ['seconds' => hrtime(true) / 1e9 - $this->startTime]);
    }

    /**
     * Reports a result that comes at once.
     *
     * @param array<string, mixed> $fields
     */
    public function result(string $id, array $fields): void
    {
        $this->start($id);
        $this->note($fields);
        $this->finish();
    }

    /** @return list<string> The wanted tests of a class. */
    public function testsOf(string $class): array
    {
        $prefix = $this->ids->ofClass($class) . '::';

        $wanted = array_keys($this->selection->wanted);

        return array_values(array_filter($wanted, function (string $id) use ($prefix): bool {
            return strpos($id, $prefix) === 0;
        }));
    }

    public function wrote(string $file): void
    {
        $path = $this->inside('root', preg_replace('~/(\./)+~', '/', rtrim($file, '/')));
        if ($path !== null) {
            $this->write('wrote', ['path' => $path]);
        }
    }

    public function end(): void
    {
        $this->finish();
        // In a copy of the project, an autoloader may still lead to the original.
        foreach (get_included_files() as $file) {
            $path = $this->inside('original', $file);
            if ($path !== null && !preg_match('~(^|/)(vendor|\.testloop)/~', $path)) {
                $this->write('foreign', ['path' => $path]);
            }
        }
        $this->write('end');
    }

    /** A test that called `exit` is left open, and testloop names it as the cause. */
    public function onShutdown(): void
    {
        $error = error_get_last();
        if ($error !== null && $error['type'] & self::FATAL_ERRORS) {
            $this->note(self::failure('crash', 'Fatal error', $error['message'], "{$error['file']}:{$error['line']}"));
        }
        if (($this->current['outcome'] ?? 'pass') !== 'pass') {
            $this->finish();
        }
    }

    /** A file's path from the folder that the control file gives under this key. */
    private function inside(string $key, string $file): ?string
    {
        $folder = $this->control->values($key)[0] ?? null;

        return $folder !== null && strpos($file, "{$folder}/") === 0 ? substr($file, strlen($folder) + 1) : null;
    }

    /** @param array<string, mixed> $fields */
    private function write(string $event, array $fields = []): void
    {
        // A forked child runs the closing steps too.
        if (getmypid() === $this->owner) {
            fwrite($this->file, json_encode(['event' => $event] + $fields, JSON_INVALID_UTF8_SUBSTITUTE) . "\n");
        }
    }
}
