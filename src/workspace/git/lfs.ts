// The few lines that git stores in place of a Git LFS file.

export const MAX_POINTER_BYTES = 1024;

/** The SHA-256 of the content that a pointer stands for. */
export const pointedAt = (text: string): string | undefined =>
  /^version https:\/\/git-lfs\.github\.com\/spec\/v1\noid sha256:([\da-f]{64})\nsize \d+\n$/.exec(text)?.[1];
