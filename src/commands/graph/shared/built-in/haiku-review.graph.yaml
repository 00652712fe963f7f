graph: haiku-review
describe: One agent writes a haiku and another judges it
params:
  topic: { type: string, default: the first snow, describe: What the haiku is about }
  revisions: { type: integer, default: 2, describe: How often the judge may send it back }
nodes:
  - id: writer
    profile:
      prompt:
        appendSystemPrompt: >-
          You write haiku: three lines of five, seven and five syllables. Write one on the topic in your task.
          If the task holds a judge's notes, revise your last haiku to meet them. Use no tools.
    output:
      type: object
      required: [haiku]
      properties:
        haiku: { type: string, minLength: 1 }
  - id: judge
    profile:
      prompt:
        appendSystemPrompt: >-
          You judge a haiku on "${params.topic}" that somebody else wrote. Accept it if it keeps to the topic, has
          three lines of about five, seven and five syllables, and holds a concrete image. Otherwise say in your
          notes what to change. Use no tools.
    output:
      type: object
      required: [verdict, notes]
      properties:
        verdict: { enum: [accept, revise] }
        notes: { type: string }
        haiku: { type: string, description: The exact haiku that you judged }
entry:
  - node: writer
    task: { topic: "${params.topic}" }
edges:
  - { kind: routes, from: writer, to: judge }
  - { kind: routes, from: judge, to: { finish: accepted }, when: { pointer: /verdict, equals: accept } }
  - kind: routes
    from: judge
    to: writer
    when: { pointer: /verdict, equals: revise }
    evidence: [writer]
    continuity: resume
    maxTraversals: ${params.revisions}
  - { kind: routes, from: judge, to: { stop: never accepted } }
budget: { maxIterations: 20, maxTokens: 500000 }
check: { node: judge, pointer: /verdict, equals: accept, describe: The judge accepted the haiku }
