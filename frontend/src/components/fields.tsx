// The fields of forms, and how what was typed into them is read.

import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";

import { Refusal } from "../pool/api";

/** Each unit's name and worth, the smallest first. */
export type Units = Record<string, number>;

export const SIZES: Units = { B: 1, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40 };
export const SPEEDS: Units = { "B/s": 1, "KiB/s": 2 ** 10, "MiB/s": 2 ** 20, "GiB/s": 2 ** 30 };
export const TIMES: Units = { seconds: 1, minutes: 60, hours: 3600, days: 86400 };

export function Field({ label, hint, children }: { label: string; hint?: string; children: ComponentChildren }) {
  return (
    <div class="field">
      <label>
        <span>{label}</span>
        {children}
      </label>
      {hint && <small>{hint}</small>}
    </div>
  );
}

export function Tick({ name, label, checked }: { name: string; label: string; checked: boolean }) {
  return (
    <label class="tick">
      <input type="checkbox" name={name} defaultChecked={checked} />
      {label}
    </label>
  );
}

export interface AmountProps {
  name: string;
  label: string;
  value?: number | null;
  /** One unit is only shown; of several, the user chooses. */
  unit?: string;
  units?: Units;
  min?: number;
  max?: number;
  isFractional?: boolean;
  /** What leaving it empty means. Without this it must be filled in. */
  blank?: string;
  hint?: string;
}

export function Amount({ name, label, value, unit, units, min = 0, max, isFractional, blank, hint }: AmountProps) {
  const id = useId();
  const choices = Object.entries(units ?? {});
  // A unit that divides it, so that an amount which is left alone is saved as it was.
  const shown = value ? (choices.findLast(([, worth]) => value % worth === 0) ?? choices[0]) : choices.at(-2);
  const worth = shown?.[1] ?? 1;
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <div class="amount">
        <input
          id={id}
          name={name}
          type="number"
          min={min}
          max={max}
          step={units || isFractional ? "any" : 1}
          required={blank === undefined}
          placeholder={blank}
          defaultValue={value === null || value === undefined ? "" : String(value / worth)}
        />
        {units ? <Menu name={`${name} unit`} label={`Unit of ${label}`} options={choices} first={worth} /> : unit}
      </div>
      {hint && <small>{hint}</small>}
    </div>
  );
}

interface MenuProps {
  name: string;
  label?: string;
  options: [text: string, value: string | number][];
  first?: string | number;
}

/** A `select` that keeps the user's choice when it is drawn again. */
export function Menu({ name, label, options, first }: MenuProps) {
  return (
    <select name={name} aria-label={label}>
      {options.map(([text, value]) => (
        <option key={value} value={value} {...{ defaultSelected: value === first }}>
          {text}
        </option>
      ))}
    </select>
  );
}

export function textIn(form: FormData, name: string): string {
  const value = form.get(name);
  return typeof value === "string" ? value : "";
}

/** Null if it is empty. One with units is a whole number of the smallest. */
export function amountIn(form: FormData, name: string): number | null {
  const [typed, worth] = [textIn(form, name), textIn(form, `${name} unit`)];
  if (typed === "") return null;
  const amount = worth ? Math.round(Number(typed) * Number(worth)) : Number(typed);
  if (amount > Number.MAX_SAFE_INTEGER) throw new Refusal(`${typed} is too large. Check its unit.`);
  return amount;
}

/** Names with commas, semicolons or spaces between them. */
export function namesIn(form: FormData, name: string): string[] {
  return [...new Set(textIn(form, name).split(/[\s,;]+/))].filter(Boolean);
}

/** Those that differ from what the form began with, so that saving undoes nobody else's change to the rest. */
export function edited(fields: object, before: object): object {
  const former = new Map(Object.entries(before));
  const differs = ([name, value]: [string, unknown]) =>
    JSON.stringify(value ?? null) !== JSON.stringify(former.get(name) ?? null);
  return Object.fromEntries(Object.entries(fields).filter(differs));
}
