<?php

namespace Testloop;

/** What testloop asks for: entries of the form KEY=VALUE, each ended by a NUL. */
final class Control
{
    /** @var array<string, list<string>> */
    private $entries = [];
    /** @var array<string, int> */
    private $wanted;
    /** @var string */
    public $folder;

    public function __construct(string $file)
    {
        foreach (array_filter(explode("\0", file_get_contents($file))) as $entry) {
            [$key, $value] = explode('=', $entry, 2);
            $this->entries[$key][] = $value;
        }
        $this->wanted = array_flip(array_merge($this->values('id'), $this->values('path')));
        $this->folder = getcwd();
    }

    /** @return list<string> */
    public function values(string $key): array
    {
        return $this->entries[$key] ?? [];
    }

    public function wants(string $id): bool
    {
        $keyword = $this->values('keyword')[0] ?? '';

        return ($keyword === '' || mb_stripos($id, $keyword, 0, 'UTF-8') !== false) && $this->selects($id);
    }

    /** Whether the id is asked for, or its folder, file, class or method is. */
    private function selects(string $id): bool
    {
        preg_match_all('~/|::|\[|\z~', $id, $ends, PREG_OFFSET_CAPTURE);
        foreach ($ends[0] as [, $length]) {
            if (isset($this->wanted[substr($id, 0, $length)])) {
                return true;
            }
        }

        return $this->wanted === [];
    }
}
