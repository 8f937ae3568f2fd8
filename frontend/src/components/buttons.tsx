import type { LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

import { reasonOf } from "../pool/api";
import { isLive } from "../pool/store";
import { toast } from "./toasts";

interface IconProps {
  icon: LucideIcon;
  label: string;
  onClick: () => void;
}

export function IconButton({ icon: Icon, label, onClick }: IconProps) {
  return (
    <button type="button" class="quiet icon" aria-label={label} title={label} onClick={onClick}>
      <Icon size={15} />
    </button>
  );
}

interface ActionProps {
  /** Opens a dialog, or asks the server. A refusal is shown. */
  run: () => unknown;
  icon?: LucideIcon;
  look?: "primary" | "danger" | "quiet" | "quiet icon";
  label?: string;
  disabled?: boolean;
  children?: ComponentChildren;
}

/** A button that changes the pool, and so waits for the connection. */
export function Action({ run, icon: Icon, look, label, disabled = false, children }: ActionProps) {
  const [isAsking, setAsking] = useState(false);
  const isBarred = disabled || isAsking || !isLive.value;

  async function onClick() {
    if (isBarred) return;
    setAsking(true);
    try {
      await run();
    } catch (error) {
      toast("bad", reasonOf(error), "Refused");
    } finally {
      setAsking(false);
    }
  }

  // Not `disabled`, which would drop the keyboard's focus.
  return (
    <button
      type="button"
      class={look}
      aria-label={label}
      title={label}
      aria-disabled={isBarred}
      onClick={() => void onClick()}
    >
      {Icon && <Icon size={14} />}
      {children}
    </button>
  );
}
