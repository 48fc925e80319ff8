import type { Identified } from "@boardlog/client";
import { type Field, FieldType, type FieldValue } from "@boardlog/client/api";
import { timestampDate, timestampFromDate } from "@bufbuild/protobuf/wkt";
import { type ReactNode, useState } from "react";
import { useBoard } from "../board/context";
import { asLocalText, formatWhen, type When } from "../dates";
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

/** A chosen date has either an instant or a day. */
export type Chosen = Partial<When>;

interface DateProps {
  name: string;
  value: When | undefined;
  /** Offers a whole day in place of a time. */
  offersAllDay?: boolean;
  /** `seen` is the value when the picker was opened. Send it as the base, so that a newer date is a conflict. */
  onChange(value: Chosen | undefined, seen: When | undefined): void;
}

export function DatePicker(props: DateProps) {
  return (
    <Picker name={props.name} shown={props.value && formatWhen(props.value)}>
      <DateEditor {...props} />
    </Picker>
  );
}

const usualTime = "T17:00";

function DateEditor({ name, value, offersAllDay, onChange }: DateProps) {
  const [seen] = useState(value);
  const [isAllDay, setAllDay] = useState(!!value?.day);
  const [text, setText] = useState(
    value && !value.day
      ? asLocalText(timestampDate(value.at))
      : (value?.day ?? asLocalText(new Date()).slice(0, 10)) + usualTime,
  );
  const [day = "", time] = text.split("T");
  const date = new Date(text);
  return (
    <div className="stack tight menu-note">
      <input
        type={isAllDay ? "date" : "datetime-local"}
        key={String(isAllDay)}
        aria-label={name}
        max={isAllDay ? "9999-12-30" : "9999-12-30T23:59"}
        value={isAllDay ? day : text}
        onChange={({ target }) => setText(isAllDay ? target.value + (time ? `T${time}` : usualTime) : target.value)}
      />
      {offersAllDay && (
        <label className="row all-day">
          <input type="checkbox" checked={isAllDay} onChange={({ target }) => setAllDay(target.checked)} />
          All day
        </label>
      )}
      <div className="row">
        <Closes>
          <Button
            className="primary"
            disabled={Number.isNaN(date.getTime())}
            onClick={() => onChange(isAllDay ? { day } : { at: timestampFromDate(date) }, seen)}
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
      const date = held?.case === "date" ? { at: held.value, day: "" } : undefined;
      const asValue = (when?: Chosen) => when?.at && { value: { case: "date" as const, value: when.at } };
      const save = (value?: Chosen, seen?: When) =>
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
