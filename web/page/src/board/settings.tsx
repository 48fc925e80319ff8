import { Role, Visibility } from "@boardlog/client/api";
import { Archive, Trash2 } from "lucide-react";
import { Button, IconButton } from "../ui/buttons";
import { colors, tint } from "../ui/chips";
import { Adder, Line } from "../ui/editors";
import { Options } from "../ui/form";
import { BoardWorkspace } from "../workspaces/transfer";
import { useBoard } from "./context";
import { FieldSettings } from "./field-settings";
import { LongText } from "./long-text";

export function BoardSettings() {
  const { board, role, edit, announce } = useBoard();
  const { description = "", timeZone = "UTC", visibility, workspaceId, archived } = board.settings() ?? {};
  const isAdmin = role === Role.ADMIN;
  const zones = new Set([timeZone, "UTC", ...Intl.supportedValuesOf("timeZone")]);
  return (
    <>
      <LongText
        draftKey="board"
        title="About"
        text={description}
        readOnly={!isAdmin}
        onSave={(text, base) => edit({ updateBoard: { description: text, base: { description: base } } })}
      />
      <label className="field">
        <span>Time zone, for reports and all-day dates</span>
        <select
          value={timeZone}
          disabled={!isAdmin}
          onChange={({ target }) => edit({ updateBoard: { timeZone: target.value } })}
        >
          <Options of={zones.entries()} />
        </select>
      </label>
      <BoardWorkspace />
      {!workspaceId?.startsWith("usr_") && (
        <label className="row">
          <input
            type="checkbox"
            checked={visibility === Visibility.WORKSPACE}
            disabled={!isAdmin}
            onChange={({ target }) =>
              edit({ updateBoard: { visibility: target.checked ? Visibility.WORKSPACE : Visibility.PRIVATE } })
            }
          />
          Share with its workspace
        </label>
      )}
      <Labels />
      <FieldSettings />
      {isAdmin && !archived && (
        <Button icon={Archive} onClick={() => announce("The board is archived.", { updateBoard: { archived: true } })}>
          Archive the board
        </Button>
      )}
    </>
  );
}

export function unusedColor(used: readonly { color: string }[]): string {
  return [...colors.keys()].find((name) => used.every(({ color }) => color !== name)) ?? "black";
}

function Labels() {
  const { board, canEdit, edit, announce } = useBoard();
  return (
    <section className="stack tight">
      <h3>Labels</h3>
      {board.labels().map(({ id: labelId, name, color }) => (
        <div key={labelId} className="row">
          <span className="swatch" style={tint(color)} />
          <Line
            value={name}
            label="Label name"
            draftKey={`labels/${labelId}`}
            placeholder="Unnamed"
            readOnly={!canEdit}
            onSave={(text, base) => edit({ updateLabel: { labelId, name: text, base: { name: base } } })}
          />
          {canEdit && (
            <>
              <select
                aria-label={`Colour of ${name}`}
                value={color}
                onChange={({ target }) => edit({ updateLabel: { labelId, color: target.value } })}
              >
                <Options
                  of={[...new Set([...colors.keys(), color])].map((each) => [each, each.replace("_", ", ") || "none"])}
                />
              </select>
              <IconButton
                icon={Trash2}
                label={`Delete label ${name}`}
                onClick={() => announce("The label is deleted.", { deleteLabel: { labelId } })}
              />
            </>
          )}
        </div>
      ))}
      {canEdit && (
        <Adder
          label="Add a label"
          draftKey="labels"
          placeholder="Label name"
          onAdd={(name) => edit({ createLabel: { name, color: unusedColor(board.labels()) } })}
        />
      )}
    </section>
  );
}
