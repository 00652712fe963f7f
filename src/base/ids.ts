/** Such as `sbx_1f3a9c07be42`. */
export const newId = (kind: string): string =>
  `${kind}_${Buffer.from(crypto.getRandomValues(new Uint8Array(6))).toString("hex")}`;
