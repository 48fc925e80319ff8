import { Link2, X } from "lucide-react";
import { useBoard } from "../board/context";
import { IconButton } from "../ui/buttons";
import { Adder } from "../ui/editors";
import { OutsideLink } from "../ui/markdown";

export function Links({ cardId }: { cardId: string }) {
  const { board, canEdit, edit, announce } = useBoard();
  const links = board.attachments(cardId).filter(({ url }) => url);
  // Add https:// if the URL has no scheme, because people often leave it out.
  const add = (url: string) =>
    edit({ addAttachment: { cardId, url: /^[a-z]+:(?!\d)/i.test(url) ? url : `https://${url}` } });
  return (
    <>
      {links.length > 0 && (
        <section className="stack tight">
          <h3>Links</h3>
          <ul className="links">
            {links.map(({ id: attachmentId, url, name }) => (
              <li key={attachmentId} className="row">
                <Link2 />
                <span className="grow clipped" title={url}>
                  <OutsideLink href={url}>{name || url}</OutsideLink>
                </span>
                {canEdit && (
                  <IconButton
                    icon={X}
                    className="on-hover"
                    label={`Remove link ${name || url}`}
                    onClick={() => announce("The link is removed.", { deleteAttachment: { cardId, attachmentId } })}
                  />
                )}
              </li>
            ))}
          </ul>
        </section>
      )}
      {canEdit && (
        <div className="add-part">
          <Adder label="Add a link" draftKey={`cards/${cardId}/attachments`} placeholder="Web address" onAdd={add} />
        </div>
      )}
    </>
  );
}
