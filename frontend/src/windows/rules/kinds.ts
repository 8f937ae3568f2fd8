// The kinds of rule, and the settings of each. These mirror gpupool/wire/rules.py.

import { type AmountProps, amountIn, SPEEDS, textIn } from "../../components/fields";
import type { Rule, RuleKind } from "../../pool/replies";

export type Setting = (AmountProps & { usual: number | null }) | { name: string; label: string; usual: boolean };

const SPARE_PINNED = { name: "spare_pinned", label: "Leave alone sessions that a person placed", usual: false };
const PERCENT = { unit: "%", min: 1, max: 100 };

export const GUARDS: Setting[] = [
  { name: "cooldown_seconds", label: "Rest after a move", unit: "s", max: 86400, isFractional: true, usual: 60 },
  { name: "at_once", label: "Most moves at once", min: 1, max: 1000, usual: 4 },
];

export const RULE_KINDS: Record<RuleKind, { title: string; does: string; settings: Setting[] }> = {
  go_home: { title: "Go home", does: "Moves a remote vGPU to a GPU of its own node that has come free.", settings: [] },
  network: {
    title: "Network cost",
    does: "Moves a remote vGPU closer once it passes any of these thresholds.",
    settings: [
      { name: "wait_percent", label: "Time lost", ...PERCENT, blank: "Any", usual: null },
      { name: "traffic", label: "Traffic", units: SPEEDS, blank: "Any", usual: null },
      { name: "launches", label: "Kernel launches", min: 1, blank: "Any", usual: null },
      SPARE_PINNED,
    ],
  },
  spread: {
    title: "Spread load",
    does: "Moves a vGPU off a shared GPU that is overloaded.",
    settings: [{ name: "load_percent", label: "From a load of", ...PERCENT, usual: 90 }, SPARE_PINNED],
  },
  health: {
    title: "Health",
    does: "Takes a hot or faulty GPU out of service, and moves or parks what runs on it.",
    settings: [
      {
        name: "temperature_c",
        label: "From a temperature of",
        unit: "°C",
        min: 30,
        max: 150,
        blank: "Never",
        usual: 90,
      },
      { name: "xid", label: "After an Xid error", usual: true },
      { name: "ecc", label: "After an uncorrected ECC error", usual: true },
      { name: "driver", label: "If the driver on disk is not the one that runs", usual: true },
    ],
  },
  park_idle: {
    title: "Park idle sessions",
    does: "Parks a session that makes no CUDA calls.",
    settings: [{ name: "minutes", label: "Idle for", unit: "min", max: 525600, isFractional: true, usual: 30 }],
  },
  make_room: {
    title: "Make room",
    does: "Moves a guest away from a GPU that a queued session of the same node could then have.",
    settings: [SPARE_PINNED],
  },
};

export function ruleIn(form: FormData, kind: RuleKind, enabled: boolean): Rule {
  const rule: Rule = { kind, name: textIn(form, "name").trim(), enabled };
  for (const { name, usual } of [...RULE_KINDS[kind].settings, ...GUARDS]) {
    rule[name] = typeof usual === "boolean" ? form.has(name) : amountIn(form, name);
  }
  return rule;
}
