import { Component, memo, type ReactNode } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { Mention, remarkMentions } from "../mentions/mention";
import { splitTexts } from "./markdown-tree";

/** A link to another site. An address that is not http, https or mailto is not linked, and shows as plain text. */
export function OutsideLink({ href = "", children }: { href?: string; children?: ReactNode }) {
  return /^(https?:\/\/|mailto:)/i.test(href) ? (
    <a href={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  ) : (
    <span>{children}</span>
  );
}

const components: Components = {
  a: OutsideLink,
  data: ({ value }) => <Mention userId={String(value)} />,
  // Images are shown as links, because loading an image would tell its host who is reading the card.
  img: ({ src, alt }) => <OutsideLink href={src}>{alt || src}</OutsideLink>,
  table: ({ children }) => (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it.
    <div className="table" tabIndex={0}>
      <table>{children}</table>
    </div>
  ),
  input: ({ checked }) => <input type="checkbox" checked={checked} disabled aria-label="Task" />,
};

/** A remark plugin that keeps every line break that was typed, in a paragraph, a list item or a quote. */
function remarkLineBreaks() {
  return splitTexts((text) =>
    text.split(/(\r?\n)/).map((value) => (value.endsWith("\n") ? { type: "break" } : { type: "text", value })),
  );
}

/** Shows users' Markdown. HTML in it is shown as it was typed. */
export const Markdown = memo(({ text }: { text: string }) => (
  <div className="markdown" dir="auto">
    <Fallback key={text} instead={text}>
      <ReactMarkdown remarkPlugins={[remarkGfm, remarkMentions, remarkLineBreaks]} components={components}>
        {text}
      </ReactMarkdown>
    </Fallback>
  </div>
));

/** Shows plain text if rendering fails. Very deeply nested Markdown overflows the parser's stack. */
class Fallback extends Component<{ instead: string; children: ReactNode }> {
  override state = { failed: false };

  static getDerivedStateFromError = () => ({ failed: true });

  override render() {
    return this.state.failed ? <p className="as-typed">{this.props.instead}</p> : this.props.children;
  }
}
