import { type FieldOption, FieldType } from "@boardlog/client/api";
import { Trash2, X } from "lucide-react";
import { Button, IconButton } from "../ui/buttons";
import { DraftInput, useDraft } from "../ui/drafts";
import { Adder, Line } from "../ui/editors";
import { Form, Options } from "../ui/form";
import { useBoard } from "./context";

const fieldTypes = new Map([
  [FieldType.TEXT, "Text"],
  [FieldType.NUMBER, "Number"],
  [FieldType.DATE, "Date"],
  [FieldType.CHECKBOX, "Checkbox"],
  [FieldType.CHOICE, "Choice"],
]);

export function FieldSettings() {
  const [, setNewName] = useDraft("fields", { quiet: true });
  const { board, canEdit, edit, announce } = useBoard();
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
            <span className="muted whole-word">{fieldTypes.get(type)}</span>
            {canEdit && (
              <IconButton
                icon={Trash2}
                label={`Delete field ${name}`}
                onClick={() => announce("The field is deleted.", { deleteField: { fieldId } })}
              />
            )}
          </div>
          {type === FieldType.CHOICE && <Choices fieldId={fieldId} options={options} />}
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

/** The options of a choice field. An edit replaces them all, so each sends back the others as they are. */
function Choices({ fieldId, options }: { fieldId: string; options: FieldOption[] }) {
  const { canEdit, edit, announce } = useBoard();
  const renamed = (id: string, name: string) => ({
    options: options.map((option) => (option.id === id ? { ...option, name } : option)),
  });
  const without = (id: string) => ({ options: options.filter((option) => option.id !== id) });
  return (
    <div className="options">
      <ul>
        {options.map(({ id, name }) => (
          <li key={id} className="row">
            <Line
              value={name}
              label="Option name"
              draftKey={`fields/${fieldId}/options/${id}`}
              readOnly={!canEdit}
              onSave={(text, base) =>
                edit({ updateField: { fieldId, options: renamed(id, text), base: { options: renamed(id, base) } } })
              }
            />
            {canEdit && (
              <IconButton
                icon={X}
                label={`Remove option ${name}`}
                onClick={() => announce("The option is removed.", { updateField: { fieldId, options: without(id) } })}
              />
            )}
          </li>
        ))}
      </ul>
      {canEdit && (
        <Adder
          label="Add an option"
          draftKey={`fields/${fieldId}/options`}
          placeholder="Option"
          onAdd={(name) => edit({ updateField: { fieldId, options: { options: [...options, { name }] } } })}
        />
      )}
    </div>
  );
}
