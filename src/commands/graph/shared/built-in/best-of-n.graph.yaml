graph: best-of-n
describe: Several agents attempt one task apart, and a judge keeps the best
params:
  task: { type: string, describe: What to do }
  n: { type: integer, default: 3, describe: How many attempts to make }
  test: { type: string, default: npm test, describe: The command that the winner must pass }
  maxTokens: { type: integer, default: 4000000 }
nodes:
  - id: plan
    run: |
      printf '{"attempts":[1'
      i=1; while [ $((i += 1)) -le ${params.n} ]; do printf ',%s' $i; done
      printf ']}'
  - id: attempt
    profile:
      prompt:
        appendSystemPrompt: |-
          Do this in the repository, in its own style:

          ${params.task}

          Others attempt it too, and only the best change is kept. Run `${params.test}`, and end by saying what you
          did and whether it passed.
  - id: judge
    profile:
      prompt:
        appendSystemPrompt: |-
          Several agents each attempted this:

          ${params.task}

          Your task holds their reports and, under candidates, their diffs. Trust the diffs over the reports. Pick the
          one that is right and complete, and that will pass `${params.test}`; among equals, the simplest. Edit nothing.
    output:
      type: object
      required: [pick]
      properties:
        pick: { type: string, description: The id of a candidate }
        reason: { type: string }
entry: [plan]
edges:
  - kind: maps
    from: plan
    pointer: /stdout/attempts
    to: attempt
    join: judge
    maxItems: ${params.n}
    concurrency: 4
    onItemFailure: collect
    files: pick
budget: { maxIterations: 100, maxTokens: "${params.maxTokens}" }
check:
  describe: The chosen change passes the tests
  command: { command: "${params.test}" }
