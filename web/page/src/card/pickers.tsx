import type { Identified } from "@boardlog/client";
import { type Field, FieldType, type FieldValue } from "@boardlog/client/api";
import { type Timestamp, timestampDate, timestampFromDate } from "@bufbuild/protobuf/wkt";
import { type ReactNode, useState } from "react";
import { useBoard } from "../board/context";
import { formatMoment } from "../format";
import { formatNumber, parseNumber } from "../numbers";
import { toast } from "../shell/toast";
import { Button } from "../ui/buttons";
import { Line } from "../ui/editors";
import { Options } from "../ui/form";
import { Closes, Popover } from "../ui/layers";

/** Shows a value. If the user may edit it, a click opens a popover with the choices. */
export function Picker({ name, shown, children }: { name: string; shown: ReactNode; children: ReactNode }) {
  const content = shown || <span className="muted">None</span>;
  const trigger = (
    <button type="button" className="picker">
      <span className="hidden">{name}:</span> {content}
    </button>
  );
  return useBoard().canEdit ? (
    <Popover label={name} trigger={trigger}>
      {children}
    </Popover>
  ) : (
    <div className="picker">{content}</div>
  );
}

interface DateProps {
  name: string;
  value: Timestamp | undefined;
  /** `seen` is the value when the picker was opened. Send it as the base, so that a newer date is a conflict. */
  onChange(value: Timestamp | undefined, seen: Timestamp | undefined): void;
}

export function DatePicker(props: DateProps) {
  return (
    <Picker name={props.name} shown={props.value && formatMoment(props.value)}>
      <DateEditor {...props} />
    </Picker>
  );
}

function asLocalText(date: Date): string {
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

function DateEditor({ name, value, onChange }: DateProps) {
  const [seen] = useState(value);
  const [text, setText] = useState(asLocalText(value ? timestampDate(value) : new Date(new Date().setHours(17, 0))));
  const date = new Date(text);
  return (
    <div className="stack tight menu-note">
      <input
        type="datetime-local"
        aria-label={name}
        max="9999-12-30T23:59"
        value={text}
        onChange={({ target }) => setText(target.value)}
      />
      <div className="row">
        <Closes>
          <Button
            className="primary"
            disabled={Number.isNaN(date.getTime())}
            onClick={() => onChange(timestampFromDate(date), seen)}
          >
            Save
          </Button>
        </Closes>
        {seen && (
          <Closes>
            <Button className="quiet" onClick={() => onChange(undefined, seen)}>
              Remove
            </Button>
          </Closes>
        )}
      </div>
    </div>
  );
}

type Value = FieldValue["value"];

export function FieldInput({ cardId, field }: { cardId: string; field: Identified<Field> }) {
  const { board, canEdit, edit } = useBoard();
  const { id: fieldId, name } = field;
  const held = board.fieldValue(cardId, fieldId)?.value;
  const set = (value?: Value) => edit({ setFieldValue: { cardId, fieldId, value: value && { value } } });
  switch (field.type) {
    case FieldType.CHECKBOX:
      return (
        <label className="choice">
          <input
            type="checkbox"
            aria-label={name}
            checked={held?.value === true}
            disabled={!canEdit}
            onChange={({ target }) => set({ case: "checked", value: target.checked })}
          />
        </label>
      );
    case FieldType.DATE: {
      const date = held?.case === "date" ? held.value : undefined;
      const asValue = (value?: Timestamp) => value && { value: { case: "date" as const, value } };
      const save = (value?: Timestamp, seen?: Timestamp) =>
        edit({ setFieldValue: { cardId, fieldId, value: asValue(value), base: { value: asValue(seen) } } });
      return <DatePicker name={name} value={date} onChange={save} />;
    }
    case FieldType.CHOICE:
      return (
        <select
          aria-label={name}
          value={held?.case === "optionId" ? held.value : ""}
          disabled={!canEdit}
          onChange={({ target: { value } }) => set(value ? { case: "optionId", value } : undefined)}
        >
          <option value="">None</option>
          <Options of={field.options.map((option) => [option.id, option.name])} />
        </select>
      );
    default: {
      const isNumber = field.type === FieldType.NUMBER;
      const parse = (text: string): { value: Value } | undefined => {
        const number = isNumber ? parseNumber(text) : undefined;
        if (number !== undefined) {
          return { value: { case: "number", value: number } };
        }
        return text && !isNumber ? { value: { case: "text", value: text } } : undefined;
      };
      const save = (text: string, base: string) => {
        if (text && !parse(text)) {
          toast(`"${text}" is not a number. Write it like ${formatNumber(1234.5)}.`);
          return false;
        }
        return edit({ setFieldValue: { cardId, fieldId, value: parse(text), base: { value: parse(base) } } });
      };
      const number = held?.case === "number" ? formatNumber(held.value) : "";
      const text = isNumber ? number : held?.case === "text" ? held.value : "";
      return (
        <Line
          value={text}
          draftKey={`cards/${cardId}/fields/${fieldId}`}
          label={name}
          placeholder="None"
          readOnly={!canEdit}
          onSave={save}
        />
      );
    }
  }
}
