/** `add` settles as its job does. Jobs start in order, at most `limit` at a time. */
export function createQueue(limit) {
  const waiting = [];
  let running = 0;

  async function next() {
    if (running >= limit || waiting.length === 0) return;
    const { job, resolve, reject } = waiting.shift();
    running++;
    try {
      resolve(await job());
      running--;
      next();
    } catch (error) {
      reject(error);
    }
  }

  function add(job) {
    return new Promise((resolve, reject) => {
      waiting.push({ job, resolve, reject });
      next();
    });
  }

  return { add, status: () => ({ running, waiting: waiting.length }) };
}
