import type { Identified } from "@boardlog/client";
import { type Comment, Role } from "@boardlog/client/api";
import { Pencil, Trash2 } from "lucide-react";
import { useState } from "react";
import { useAccount } from "../account";
import { useBoard } from "../board/context";
import { Button, IconButton } from "../ui/buttons";
import { Age, Avatar, Name } from "../ui/chips";
import { useDraft, Writer } from "../ui/editors";
import { Markdown } from "../ui/markdown";

const pageSize = 20;

export function Comments({ cardId }: { cardId: string }) {
  const { board, canComment, edit } = useBoard();
  const [draft, setDraft] = useDraft(`cards/${cardId}/comments`, { shown: canComment });
  const [limit, setLimit] = useState(pageSize);
  const comments = board.comments(cardId);
  return (
    <section className="stack">
      <h3>Comments</h3>
      {!canComment ? (
        comments.length === 0 && <p className="muted">There are no comments.</p>
      ) : draft ? (
        <Writer
          draft={draft}
          label="Comment"
          action="Comment"
          onChange={setDraft}
          onSave={(text) => edit({ addComment: { cardId, text } })}
        />
      ) : (
        <button type="button" className="prompt" onClick={() => setDraft({ text: "", base: "" })}>
          Write a comment…
        </button>
      )}
      {comments
        .slice(-limit)
        .toReversed()
        .map((comment) => (
          <Remark key={comment.id} cardId={cardId} comment={comment} />
        ))}
      {comments.length > limit && <Button onClick={() => setLimit(limit + pageSize)}>Show older comments</Button>}
    </section>
  );
}

function Remark({ cardId, comment }: { cardId: string; comment: Identified<Comment> }) {
  const { id: commentId, text, authorId, createdAt, editedAt } = comment;
  const { role, canComment, edit, announce } = useBoard();
  const { user } = useAccount();
  const isOwn = user.id === authorId || user.aliasIds.includes(authorId);
  const [draft, setDraft] = useDraft(`cards/${cardId}/comments/${commentId}`, { shown: canComment });
  return (
    <article className="comment">
      <Avatar userId={authorId} />
      <div className="grow">
        <div className="row byline">
          <strong>
            <Name userId={authorId} />
          </strong>
          <Age time={createdAt} />
          {editedAt && <span className="muted">edited</span>}
          <span className="row push on-hover">
            {canComment && isOwn && (
              <IconButton icon={Pencil} label="Edit comment" onClick={() => setDraft({ text, base: text })} />
            )}
            {canComment && (isOwn || role === Role.ADMIN) && (
              <IconButton
                icon={Trash2}
                label="Delete comment"
                onClick={() => announce("The comment is deleted.", { deleteComment: { cardId, commentId } })}
              />
            )}
          </span>
        </div>
        {draft && canComment ? (
          <Writer
            draft={draft}
            label="Comment"
            onChange={setDraft}
            onSave={(typed, base) => edit({ editComment: { cardId, commentId, text: typed, base: { text: base } } })}
          />
        ) : (
          <Markdown text={text} />
        )}
      </div>
    </article>
  );
}
