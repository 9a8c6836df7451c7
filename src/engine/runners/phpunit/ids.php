<?php

namespace Testloop;

/** Makes ids of the form FILE::Class::method[data set]. */
final class Ids
{
    /** @var string */
    private $folder;
    /** @var array<string, array<int|string, string>> By method and data set. */
    private $rows = [];
    /** @var array<string, int> */
    private $counts = [];

    public function __construct(string $folder)
    {
        $this->folder = $folder;
    }

    public function ofFile(string $file): string
    {
        $base = explode('/', $this->folder);
        $parts = explode('/', $file);
        while ($base !== [] && $base[0] === $parts[0]) {
            array_shift($base);
            array_shift($parts);
        }

        return str_repeat('../', count($base)) . implode('/', $parts);
    }

    public function ofClass(string $class): string
    {
        $reflection = new \ReflectionClass($class);

        return $this->ofFile((string) $reflection->getFileName()) . '::' . $reflection->getShortName();
    }

    /** @param int|string|null $dataSet */
    public function ofMethod(string $class, string $method, $dataSet = null): string
    {
        $id = "{$this->ofClass($class)}::{$method}";
        if ($dataSet === null) {
            return $id;
        }
        if (!isset($this->rows[$id][$dataSet])) {
            $name = preg_replace('/[\x00-\x1f\x7f]/', ' ', mb_scrub((string) $dataSet, 'UTF-8'));
            $count = $this->counts["{$id}[{$name}]"] = ($this->counts["{$id}[{$name}]"] ?? 0) + 1;
            $this->rows[$id][$dataSet] = $count === 1 ? "{$id}[{$name}]" : "{$id}[{$name} #{$count}]";
        }

        return $this->rows[$id][$dataSet];
    }
}
