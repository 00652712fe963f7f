import type { Database } from "bun:sqlite";

/** JSON documents by id, oldest first. `Column` names the fields that the schema indexes. */
export class Table<Doc extends { id: string }, Column extends string = never> {
  constructor(
    private readonly database: Database,
    private readonly name: string,
    /** Wraps each query, to report a damaged file as such. */
    private readonly guard: <T>(query: () => T) => T = (query) => query(),
  ) {}

  get(id: string): Doc | undefined {
    return this.find("WHERE id = ?", id)[0];
  }

  has(id: string): boolean {
    return this.guard(() => this.database.query(`SELECT 1 FROM ${this.name} WHERE id = ?`).get(id) !== null);
  }

  all(): Doc[] {
    return this.find("ORDER BY rowid");
  }

  where(column: Column, value: string): Doc[] {
    return this.find(`WHERE ${column} = ? ORDER BY rowid`, value);
  }

  latest(column: Column, value: string): Doc | undefined {
    return this.find(`WHERE ${column} = ? ORDER BY rowid DESC LIMIT 1`, value)[0];
  }

  /** For the few queries that need SQL of their own, from `WHERE` on. */
  find(clause: string, ...values: string[]): Doc[] {
    return this.guard(() => {
      const query = this.database.query<{ doc: string }, string[]>(`SELECT doc FROM ${this.name} ${clause}`);
      return query.all(...values).map(({ doc }) => JSON.parse(doc));
    });
  }

  /** Rows of aggregates, such as `sum(totalTokens) AS totalTokens`. */
  totals<Row>(columns: string, clause: string, ...values: string[]): Row[] {
    const query = `SELECT ${columns} FROM ${this.name} ${clause}`;
    return this.guard(() => this.database.query<Row, string[]>(query).all(...values));
  }

  put(doc: Doc): Doc {
    const upsert = `INSERT INTO ${this.name} (id, doc) VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET doc = excluded.doc`;
    this.run(upsert, doc.id, JSON.stringify(doc));
    return doc;
  }

  /** Changes some fields of the stored document. One that has been deleted stays deleted. */
  update(id: string, fields: Partial<Doc>): void {
    const doc = this.get(id);
    if (doc) this.put({ ...doc, ...fields });
  }

  delete(id: string): void {
    this.run(`DELETE FROM ${this.name} WHERE id = ?`, id);
  }

  deleteWhere(column: Column, value: string): void {
    this.run(`DELETE FROM ${this.name} WHERE ${column} = ?`, value);
  }

  private run(statement: string, ...values: string[]): void {
    this.guard(() => this.database.query(statement).run(...values));
  }
}
