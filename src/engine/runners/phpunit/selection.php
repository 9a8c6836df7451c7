<?php

/*
 * Narrows PHPUnit's tree of suites to those that testloop asks for.
 *
 * `--filter` cannot do that: a pattern has a limited size, and leaves out the tests that a wanted one
 * depends on, so that PHPUnit would skip it. Here those prerequisites are kept.
 */

namespace Testloop;

use PHPUnit\Framework\Reorderable;
use PHPUnit\Framework\TestSuite;

final class Selection
{
    /** @var array<string, true> The ids that are asked for, in the order of the suite. */
    public $wanted = [];
    /** @var array<string, true> The ids that run only because others depend on them. */
    public $prerequisites = [];
    /** @var array<int, string> By object id. */
    private $ids = [];
    /** @var array<int, object> By object id. */
    private $tests = [];

    /** @param callable(object, TestSuite): string $identify */
    public function __construct(TestSuite $root, Control $control, callable $identify)
    {
        $this->index($root, $identify);
        $this->wanted = array_fill_keys(array_filter($this->ids, [$control, 'wants']), true);
        $order = $control->values('order');
        if ($order !== [] || count($this->wanted) < count(array_flip($this->ids))) {
            $this->addPrerequisites();
            $this->arrange($root, $this->ranks(array_flip($order)));
        }
        // PHPUnit frees each test once it has run.
        $this->tests = [];
    }

    /** Iterating a suite applies the project's own filters. */
    private function index(TestSuite $suite, callable $identify): void
    {
        foreach ($suite as $test) {
            if ($test instanceof TestSuite) {
                $this->index($test, $identify);
            } else {
                $this->ids[spl_object_id($test)] = $identify($test, $suite);
                $this->tests[spl_object_id($test)] = $test;
            }
        }
    }

    private function addPrerequisites(): void
    {
        $providers = [];
        $open = [];
        foreach ($this->tests as $key => $test) {
            if ($test instanceof Reorderable) {
                $providers[explode(' with data set ', $test->sortId())[0]][] = $key;
                $providers[get_class($test) . '::class'][] = $key;
                if (isset($this->wanted[$this->ids[$key]])) {
                    $open[] = $test;
                }
            }
        }
        while ($open !== []) {
            foreach (array_pop($open)->requires() as $dependency) {
                foreach ($providers[ltrim($dependency->getTarget(), '\\')] ?? [] as $key) {
                    if (!$this->runs($this->ids[$key])) {
                        $this->prerequisites[$this->ids[$key]] = true;
                        $open[] = $this->tests[$key];
                    }
                }
            }
        }
    }

    private function runs(string $id): bool
    {
        return isset($this->wanted[$id]) || isset($this->prerequisites[$id]);
    }

    /**
     * A test that the order does not name stays before the next one that it does.
     *
     * @param array<string, int> $given
     *
     * @return array<int, int> By object id, for the tests that run.
     */
    private function ranks(array $given): array
    {
        $ranks = [];
        $rank = count($given);
        foreach (array_reverse($this->ids, true) as $key => $id) {
            if ($this->runs($id)) {
                $ranks[$key] = $rank = $given[$id] ?? $rank;
            }
        }

        return $ranks;
    }

    /**
     * Drops what has no rank, and sorts the rest. Returns the suite's lowest rank, or null if it is empty.
     *
     * @param array<int, int> $ranks
     */
    private function arrange(TestSuite $suite, array $ranks): ?int
    {
        $byRank = [];
        foreach ($suite->tests() as $test) {
            $rank = $test instanceof TestSuite ? $this->arrange($test, $ranks) : $ranks[spl_object_id($test)] ?? null;
            if ($rank !== null) {
                $byRank[$rank][] = $test;
            }
        }
        ksort($byRank);
        $suite->setTests(array_merge([], ...$byRank));

        return array_key_first($byRank);
    }
}
