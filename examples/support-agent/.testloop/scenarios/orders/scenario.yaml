goal: Answers questions about returns, and remembers the order
target:
  command: [sh, agent.sh]
personas:
  - { name: hurried, description: Writes in fragments and wants one line back }
inputs:
  - { id: late, persona: hurried, input: "return after 40 days?", expected: 30 days }
  - { id: recall, turns: ["My order is 17", "Which order did I name?"], expected: "17" }
  - id: recall-later
    turns: ["My order is 52", "Can I send a lamp back?", "Which order was it again?"]
    expected: "52"
contracts:
  - { type: must, contains_expected: true }
  - { type: must_not, regex: "(?i)guarantee" }
