import { Database } from "bun:sqlite";
import { join } from "node:path";

/** Copies of a real run, with its result and its model calls. The engine must be stopped. */
export function copyRun(home: string, id: string, count: number): void {
  using database = new Database(join(home, "state.db"));
  const columns = database
    .query<{ name: string }, []>("PRAGMA table_info(usage)")
    .all()
    .map(({ name }) => name);
  const kept = columns.filter((name) => name !== "id" && name !== "runId");
  database.transaction(() => {
    for (let made = 0; made < count; made++) {
      const ids = [id, `run_${made.toString(16).padStart(12, "0")}`];
      for (const [table, column] of [
        ["runs", "id"],
        ["runResults", "runId"],
      ])
        database.run(
          `INSERT INTO ${table} (id, doc) SELECT replace(id, ?1, ?2), replace(doc, ?1, ?2) FROM ${table} WHERE ${column} = ?1`,
          ids,
        );
      database.run(`INSERT INTO usage (runId, ${kept}) SELECT ?2, ${kept} FROM usage WHERE runId = ?1`, ids);
    }
  })();
}
