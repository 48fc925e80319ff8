import { Options } from "../ui/form";
import { setParams, useParam } from "../urls";

interface Props {
  /** The URL's parameter that holds the choice. */
  param: string;
  label: string;
  /** The label of the empty option. */
  none: string;
  /** They must include the present choice. Otherwise the menu would show the empty option in its place. */
  options: Iterable<readonly [string, string]>;
}

export function Choice({ param, label, none, options }: Props) {
  return (
    <label className="field">
      <span>{label}</span>
      <select value={useParam(param)} onChange={({ target }) => setParams({ [param]: target.value })}>
        <option value="">{none}</option>
        <Options of={options} />
      </select>
    </label>
  );
}
