// A git that stays running and answers questions, which costs far less than starting one for each.
import { encodeName } from "../tree/paths.ts";
import { type Git, GitError, gitOutput } from "./run.ts";

export interface Answers {
  /** Up to the next such byte, which is dropped. */
  until(byte: number): Promise<Buffer>;
  bytes(count: number): Promise<Buffer>;
}

export class GitSession implements AsyncDisposable {
  private questions!: ReadableStreamDefaultController<Uint8Array>;
  private readonly output: AsyncGenerator<Uint8Array>;
  private held = Buffer.of();
  private turn: Promise<unknown> = Promise.resolve();

  /** Git starts with the first question. */
  constructor(
    git: Git,
    private readonly args: string[],
  ) {
    const input = new ReadableStream<Uint8Array>({
      start: (controller) => {
        this.questions = controller;
      },
    });
    this.output = gitOutput(git, args, input);
  }

  ask<T>(question: string, read: (answers: Answers) => Promise<T>): Promise<T> {
    this.questions.enqueue(encodeName(question));
    const answer = this.turn.then(() =>
      read({ until: (byte) => this.until(byte), bytes: (count) => this.bytes(count) }),
    );
    this.turn = answer.catch(() => {});
    return answer;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.turn;
    this.questions.close();
    await this.output.return(undefined);
  }

  private async more(): Promise<Uint8Array> {
    const { value } = await this.output.next();
    if (!value) throw new GitError(this.args[0] ?? "", 1, "It ended before it had answered.");
    return value;
  }

  private async until(byte: number): Promise<Buffer> {
    while (!this.held.includes(byte)) this.held = Buffer.concat([this.held, await this.more()]);
    return (await this.bytes(this.held.indexOf(byte) + 1)).subarray(0, -1);
  }

  private async bytes(count: number): Promise<Buffer> {
    const chunks: Uint8Array[] = [this.held];
    for (let size = this.held.length; size < count; size += (chunks.at(-1) as Uint8Array).length)
      chunks.push(await this.more());
    const all = chunks.length > 1 ? Buffer.concat(chunks) : this.held;
    this.held = all.subarray(count);
    return all.subarray(0, count);
  }
}
