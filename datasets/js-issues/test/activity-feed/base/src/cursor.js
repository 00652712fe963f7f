export const encode = (position) => Buffer.from(JSON.stringify(position)).toString("base64url");
export const decode = (cursor) => JSON.parse(Buffer.from(cursor, "base64url").toString());
