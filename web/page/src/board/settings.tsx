import { FieldType, Role, Visibility } from "@boardlog/client/api";
import { Archive, Trash2 } from "lucide-react";
import { Button, IconButton } from "../ui/buttons";
import { colors, tint } from "../ui/chips";
import { DraftInput, useDraft } from "../ui/drafts";
import { Adder, Line } from "../ui/editors";
import { Form, Options } from "../ui/form";
import { BoardWorkspace } from "../workspaces/transfer";
import { useBoard } from "./context";
import { LongText } from "./long-text";

const fieldTypes = new Map([
  [FieldType.TEXT, "Text"],
  [FieldType.NUMBER, "Number"],
  [FieldType.DATE, "Date"],
  [FieldType.CHECKBOX, "Checkbox"],
  [FieldType.CHOICE, "Choice"],
]);

export function BoardSettings() {
  const { board, role, edit, remove } = useBoard();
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
        <span>Time zone, for the days of reports</span>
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
      <Fields />
      {isAdmin && !archived && (
        <Button icon={Archive} onClick={() => remove("The board is archived.", { updateBoard: { archived: true } })}>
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
  const { board, canEdit, edit, remove } = useBoard();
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
                <Options of={new Set([...colors.keys(), color]).entries()} />
              </select>
              <IconButton
                icon={Trash2}
                label={`Delete label ${name}`}
                onClick={() => remove("The label is deleted.", { deleteLabel: { labelId } })}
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

function Fields() {
  const [, setNewName] = useDraft("fields", { quiet: true });
  const { board, canEdit, edit, remove } = useBoard();
  return (
    <section className="stack tight">
      <h3>Custom fields</h3>
      {board.fields().map(({ id: fieldId, name, type, options }) => (
        <div key={fieldId}>
          <div className="row">
            <Line
              value={name}
              label="Field name"
              draftKey={`fields/${fieldId}`}
              readOnly={!canEdit}
              onSave={(text, base) => edit({ updateField: { fieldId, name: text, base: { name: base } } })}
            />
            <span className="muted">{fieldTypes.get(type)}</span>
            {canEdit && (
              <IconButton
                icon={Trash2}
                label={`Delete field ${name}`}
                onClick={() => remove("The field is deleted.", { deleteField: { fieldId } })}
              />
            )}
          </div>
          {type === FieldType.CHOICE && (
            <div className="stack tight options">
              <span className="muted">{options.map((option) => option.name).join(" · ")}</span>
              {canEdit && (
                <Adder
                  label="Add an option"
                  draftKey={`fields/${fieldId}/options`}
                  placeholder="Option"
                  onAdd={(text) =>
                    edit({ updateField: { fieldId, options: { options: [...options, { name: text }] } } })
                  }
                />
              )}
            </div>
          )}
        </div>
      ))}
      {canEdit && (
        <Form
          className="row"
          onSubmit={(field, form) => {
            if (edit({ createField: { name: field("name"), type: Number(field("type")) } })) {
              form.reset();
              setNewName();
            }
          }}
        >
          <DraftInput
            draftKey="fields"
            name="name"
            className="grow"
            required
            aria-label="New field"
            placeholder="New field"
            autoComplete="off"
          />
          <select name="type" aria-label="Type">
            <Options of={fieldTypes} />
          </select>
          <Button type="submit">Add</Button>
        </Form>
      )}
    </section>
  );
}
