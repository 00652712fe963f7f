/** The tasks to run for `goals`, each once and after all that it needs. */
export function plan(tasks, ...goals) {
  const order = [];
  const seen = new Set();

  function visit(name) {
    if (!Object.hasOwn(tasks, name)) throw new Error(`Unknown task ${name}`);
    if (seen.has(name)) throw new Error(`Circular dependency at ${name}`);
    seen.add(name);
    for (const need of tasks[name]) visit(need);
    order.push(name);
  }

  for (const goal of goals) visit(goal);
  return order;
}
