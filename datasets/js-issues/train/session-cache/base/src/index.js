/** Holds at most `limit` entries. Reading or writing an entry uses it; `has` does not. */
export class Cache {
  #entries = new Map();

  constructor(limit, onEvict = () => {}) {
    this.limit = limit;
    this.onEvict = onEvict;
  }

  has(key) {
    return this.#entries.has(key);
  }

  get(key) {
    return this.#entries.get(key);
  }

  set(key, value) {
    this.#entries.set(key, value);
    if (this.#entries.size <= this.limit) return;
    const [oldest] = this.#entries.keys();
    this.#entries.delete(oldest);
    this.onEvict(oldest);
  }
}
