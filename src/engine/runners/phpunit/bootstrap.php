<?php

/*
 * Given to PHPUnit with --bootstrap, the one option by which every version loads outside code. It
 * attaches testloop's listener, and then loads the bootstrap script that it has displaced.
 *
 * No state is kept in globals or static properties, since PHPUnit can restore those after each test.
 */

// phpcs:disable PSR1.Files.SideEffects -- PHPUnit loads this one file, for its effects.

namespace Testloop;

use PHPUnit\Runner\Version;
use PHPUnit\TextUI\Application;
use PHPUnit\TextUI\Command;

/** The object of this class that is on the call stack, as a receiver or as an argument. */
function findOnStack(string $class): ?object
{
    foreach (debug_backtrace() as $frame) {
        foreach (array_merge([$frame['object'] ?? null], array_values($frame['args'] ?? [])) as $value) {
            if ($value instanceof $class) {
                return $value;
            }
        }
    }

    return null;
}

/** Reports what the configuration makes PHPUnit write, and returns its bootstrap script. */
function readConfiguration(string $file, Reporter $reporter): string
{
    $document = new \DOMDocument();
    $document->loadXML(file_get_contents($file));
    $resolve = function (string $path) use ($file): string {
        return $path === '' || $path[0] === '/' ? $path : dirname(realpath($file)) . '/' . $path;
    };
    $outputs = '//@cacheDirectory | //@cacheResultFile | //@outputDirectory | //@outputFile | //log/@target';
    foreach ((new \DOMXPath($document))->query($outputs) as $output) {
        $reporter->wrote($resolve($output->value));
    }
    $reporter->wrote($resolve('.phpunit.result.cache'));

    return $resolve(trim($document->documentElement->getAttribute('bootstrap')));
}

/** Returns the project's own bootstrap script, which is empty if it has none. */
function attach(): string
{
    $command = findOnStack(Command::class);
    if ($command === null && findOnStack(Application::class) === null) {
        // This process runs one isolated test, and its parent reports.
        return (string) getenv('TESTLOOP_BOOTSTRAP');
    }

    require __DIR__ . '/control.php';
    require __DIR__ . '/ids.php';
    require __DIR__ . '/selection.php';
    require __DIR__ . '/reporter.php';
    $control = new Control(getenv('TESTLOOP_CONTROL'));
    $reporter = new Reporter(getenv('TESTLOOP_EVENTS'), $control);
    if (version_compare(Version::series(), '9.3', '<')) {
        exit('testloop needs PHPUnit 9.3 or later, and this is ' . Version::id() . "\n");
    }
    if ($command === null) {
        require __DIR__ . '/tracer.php';
        $file = Tracer::attach($reporter);
    } else {
        require __DIR__ . '/listener.php';
        $file = Listener::attach($reporter, $command);
    }

    $configured = $file === null ? '' : readConfiguration($file, $reporter);
    $bootstrap = $control->values('bootstrap')[0] ?? $configured;
    putenv("TESTLOOP_BOOTSTRAP={$bootstrap}");
    $_SERVER['TESTLOOP_BOOTSTRAP'] = $bootstrap;

    return $bootstrap;
}

// Not in a function, so that its variables have the scope that PHPUnit gives them.
$testloopBootstrap = attach();
if ($testloopBootstrap !== '') {
    require_once $testloopBootstrap;
}
unset($testloopBootstrap);
