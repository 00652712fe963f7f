graph: implement-review
describe: Implement a task, test it, have it reviewed, and ask you to approve it
params:
  task: { type: string, describe: What to implement }
  test: { type: string, default: npm test, describe: The command that must pass }
  rounds: { type: integer, default: 3, describe: How often each of the tests and the reviewer and you may send it back }
  maxTokens: { type: integer, default: 4000000 }
nodes:
  - id: implement
    profile:
      prompt:
        appendSystemPrompt: |-
          Implement this in the repository, in its own style and with tests:

          ${params.task}

          `${params.test}` must pass. Your work may come back with failing tests, a reviewer's findings or the
          owner's note: deal with each point. End with a short account of what you changed.
  - id: test
    run: ${params.test}
  - id: review
    profile:
      prompt:
        appendSystemPrompt: |-
          Somebody else changed this repository to do the following, and the tests pass:

          ${params.task}

          Read the change with `git status --short` and `git diff "$TANGLE_BASE_COMMIT"`, and edit nothing. Ask for a
          revision only for a real fault: a bug, a part of the task left out, or a test made weaker.
    output:
      type: object
      required: [verdict, notes]
      properties:
        verdict: { enum: [accept, revise] }
        notes: { type: string, description: Each fault with its file and line or why the change is right }
gates:
  - id: approval
    question: Keep this change?
    choices: [approve, revise, reject]
    explain: [revise]
entry:
  - node: implement
    task: { task: "${params.task}" }
edges:
  - { kind: routes, from: implement, to: test }
  - { kind: routes, from: test, to: review, when: { pointer: /ok, equals: true }, evidence: [implement] }
  - kind: routes
    from: test
    to: implement
    when: { pointer: /ok, equals: false }
    continuity: resume
    maxTraversals: ${params.rounds}
  - { kind: routes, from: test, to: { stop: tests still fail }, when: { pointer: /ok, equals: false } }
  - kind: routes
    from: review
    to: implement
    when: { pointer: /verdict, equals: revise }
    continuity: resume
    maxTraversals: ${params.rounds}
  # Also when the reviewer is out of rounds: you then decide, with its notes in view.
  - { kind: routes, from: review, to: approval, evidence: [implement] }
  - { kind: routes, from: approval, to: { finish: approved }, when: { pointer: /choice, equals: approve } }
  - kind: routes
    from: approval
    to: implement
    when: { pointer: /choice, equals: revise }
    continuity: resume
    maxTraversals: ${params.rounds}
  - { kind: routes, from: approval, to: { stop: rejected }, when: { pointer: /choice, equals: reject } }
budget: { maxIterations: 60, maxTokens: "${params.maxTokens}" }
deliverable:
  describe: You approved a change that passes its tests
  when: { node: approval, pointer: /choice, equals: approve }
  command: { command: "${params.test}" }
