import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

interface Props {
  label: string;
  class: string;
  onClose: () => void;
  closesOnBackdrop?: boolean;
  children: ComponentChildren;
}

/** The browser's own dialog, which keeps the focus within and gives it back afterwards. */
export function Modal({ label, class: className, onClose, closesOnBackdrop, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);

  return (
    <dialog
      ref={dialog}
      class={className}
      aria-label={label}
      onCancel={onClose}
      onClick={(event) => closesOnBackdrop && event.target === dialog.current && onClose()}
    >
      {children}
    </dialog>
  );
}
