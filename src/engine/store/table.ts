import type { Database } from "bun:sqlite";

/** JSON documents by id, oldest first. `Column` names the fields that the schema indexes. */
export class Table<Doc extends { id: string }, Column extends string = never> {
  constructor(
    private readonly database: Database,
    private readonly name: string,
  ) {}

  get(id: string): Doc | undefined {
    return this.select("WHERE id = ?", id)[0];
  }

  all(): Doc[] {
    return this.select("ORDER BY rowid");
  }

  where(column: Column, value: string): Doc[] {
    return this.select(`WHERE ${column} = ? ORDER BY rowid`, value);
  }

  latest(column: Column, value: string): Doc | undefined {
    return this.select(`WHERE ${column} = ? ORDER BY rowid DESC LIMIT 1`, value)[0];
  }

  distinct(column: Column): string[] {
    const query = `SELECT DISTINCT ${column} FROM ${this.name} WHERE ${column} IS NOT NULL`;
    return this.database.query(query).values().flat() as string[];
  }

  put(doc: Doc): Doc {
    this.database
      .query(`INSERT INTO ${this.name} (id, doc) VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET doc = excluded.doc`)
      .run(doc.id, JSON.stringify(doc));
    return doc;
  }

  /** Changes some fields of the stored document. One that has been deleted stays deleted. */
  update(id: string, fields: Partial<Doc>): void {
    const doc = this.get(id);
    if (doc) this.put({ ...doc, ...fields });
  }

  delete(id: string): void {
    this.database.query(`DELETE FROM ${this.name} WHERE id = ?`).run(id);
  }

  deleteWhere(column: Column, value: string): void {
    this.database.query(`DELETE FROM ${this.name} WHERE ${column} = ?`).run(value);
  }

  /** Deletes where the column is `id`, or `id` followed by a dot and more. */
  deleteUnder(column: Column, id: string): void {
    this.database.query(`DELETE FROM ${this.name} WHERE ${column} >= ?1 AND ${column} < ?1 || '/'`).run(id);
  }

  private select(clause: string, ...values: string[]): Doc[] {
    const rows = this.database
      .query<{ doc: string }, string[]>(`SELECT doc FROM ${this.name} ${clause}`)
      .all(...values);
    return rows.map(({ doc }) => JSON.parse(doc));
  }
}
