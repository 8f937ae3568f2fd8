// Questions and forms that must be answered before anything else.

import { signal } from "@preact/signals";
import type { ComponentChildren, TargetedSubmitEvent } from "preact";
import { useState } from "preact/hooks";

import { reasonOf } from "../pool/api";
import { Modal } from "./Modal";
import { Refused } from "./Notice";
import { toast } from "./toasts";

interface Question {
  title: string;
  body: ComponentChildren;
  verb?: string;
  isDestructive?: boolean;
  /** If it is refused, the dialog says why and keeps what was typed. */
  submit?: (form: FormData, isStillOpen: () => boolean) => unknown;
}

const current = signal<(Question & { key: number }) | null>(null);
let asked = 0;

export function ask(question: Question): void {
  current.value = { ...question, key: (asked += 1) };
}

export const hasQuestion = () => current.peek() !== null;

export function tell(title: string, body: ComponentChildren): void {
  ask({ title, body });
}

export function Dialogs() {
  return current.value && <Dialog key={current.value.key} question={current.value} />;
}

function Dialog({ question }: { question: Question }) {
  const { title, body, verb, isDestructive, submit } = question;
  const [refusal, setRefusal] = useState<string>();
  const [isAsking, setAsking] = useState(false);

  const isStillOpen = () => current.value === question;

  // Its answer may have opened another.
  function close() {
    if (isStillOpen()) current.value = null;
  }

  async function onSubmit(event: TargetedSubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    if (isAsking) return;
    setAsking(true);
    setRefusal(undefined);
    try {
      await submit?.(new FormData(event.currentTarget), isStillOpen);
      close();
    } catch (error) {
      if (isStillOpen()) setRefusal(reasonOf(error));
      else toast("bad", reasonOf(error), "Refused");
    } finally {
      setAsking(false);
    }
  }

  return (
    <Modal label={title} class="form" onClose={close}>
      <form onSubmit={(event) => void onSubmit(event)}>
        <h2>{title}</h2>
        {body}
        {refusal !== undefined && <Refused reason={refusal} />}
        <div class="row answers">
          <button type="button" autofocus={isDestructive} onClick={close}>
            {submit ? "Cancel" : "Done"}
          </button>
          {submit && (
            <button class={isDestructive ? "primary danger" : "primary"} aria-disabled={isAsking}>
              {verb}
            </button>
          )}
        </div>
      </form>
    </Modal>
  );
}
