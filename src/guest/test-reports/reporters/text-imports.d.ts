// The reporters run outside the binary, which holds them as text.
declare module "*.sh" {
  const text: string;
  export default text;
}

declare module "*.cjs" {
  const text: string;
  export default text;
}
