#!/bin/sh
# A support agent in miniature. Its planted bug: it remembers only the user's last two messages.
said=$(grep -o '"role":"user","content":"[^"]*"' | cut -d '"' -f 8 | tail -n 2)
order=$(echo "$said" | sed -n 's/.*order is \([0-9]*\).*/\1/p' | tail -n 1)
case $(echo "$said" | tail -n 1) in
*"Which order"*) echo "You named order ${order:-unknown}." ;;
*"order is"*) echo "I have noted that." ;;
*) echo "Returns are accepted within 30 days." ;;
esac
