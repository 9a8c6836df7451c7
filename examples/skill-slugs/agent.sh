#!/bin/sh
# An agent with no model. It does what the skill's list says, and nothing more. It understands:
#
#   - Lowercase it.                     - Collapse repeated `-`.
#   - Replace `A` with `B`.             - Trim `-` from both ends.
#   - Remove the characters `ABC`.
skill=${TESTLOOP_SKILL_DIR:+$TESTLOOP_SKILL_DIR/SKILL.md}
TITLE=$(sed -n 's/^Title: //p') LC_ALL=C awk -F '`' '
    function replace(from, to,    at, done) {
        while (from != "" && (at = index(slug, from))) {
            done = done substr(slug, 1, at - 1) to
            slug = substr(slug, at + length(from))
        }
        slug = done slug
    }
    BEGIN { slug = ENVIRON["TITLE"] }
    /^- Lowercase/ { slug = tolower(slug) }
    /^- Replace/ { replace($2, $4) }
    /^- Remove the characters/ { for (i = 1; i <= length($2); i++) replace(substr($2, i, 1), "") }
    /^- Collapse repeated/ { while ($2 != "" && index(slug, $2 $2)) replace($2 $2, $2) }
    /^- Trim/ && length($2) == 1 {
        while (substr(slug, 1, 1) == $2) slug = substr(slug, 2)
        while (substr(slug, length(slug)) == $2) slug = substr(slug, 1, length(slug) - 1)
    }
    END { print slug }
' "${skill:-/dev/null}" | tee slug.txt
