graph: fix-until-green
describe: Run the tests, and have an agent fix the code until they pass
params:
  test: { type: string, default: npm test, describe: The command that must pass }
  attempts: { type: integer, default: 5, describe: How often the agent may try }
  maxTokens: { type: integer, default: 2000000 }
nodes:
  - id: test
    run: ${params.test}
  - id: fix
    profile:
      prompt:
        appendSystemPrompt: >-
          The command `${params.test}` fails in this repository, and your task holds its output. Find the cause and
          fix it with the smallest change that is right. Do not weaken, skip or delete tests: the final check runs
          them as they were. End by saying what was wrong.
entry: [test]
edges:
  - { kind: routes, from: test, to: { finish: green }, when: { pointer: /ok, equals: true } }
  - kind: routes
    from: test
    to: fix
    when: { pointer: /ok, equals: false }
    continuity: resume
    maxTraversals: ${params.attempts}
  - { kind: routes, from: test, to: { stop: still failing }, when: { pointer: /ok, equals: false } }
  - { kind: routes, from: fix, to: test, maxTraversals: "${params.attempts}" }
budget: { maxIterations: "${params.attempts}", maxTokens: "${params.maxTokens}" }
check:
  describe: The tests pass as they were written
  command: { command: "${params.test}" }
