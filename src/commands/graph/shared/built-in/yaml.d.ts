declare module "*.graph.yaml" {
  const text: string;
  export default text;
}
