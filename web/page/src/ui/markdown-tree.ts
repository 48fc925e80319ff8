/** The part of a Markdown syntax tree that is needed here. */
interface Node {
  type: string;
  value?: string;
  children?: Node[];
  data?: object;
}

/** Returns a remark transformer that replaces each piece of text outside code by the nodes that `split` returns. */
export function splitTexts(split: (text: string) => Node[]): (tree: Node) => void {
  const visit = (node: Node): void => {
    node.children?.forEach(visit);
    node.children &&= node.children.flatMap((child) => (child.type === "text" ? split(child.value ?? "") : child));
  };
  return visit;
}
