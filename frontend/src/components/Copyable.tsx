import { Check, Copy } from "lucide-preact";
import { useRef, useState } from "preact/hooks";

import { IconButton } from "./buttons";

export function Copyable({ text, what }: { text: string; what: string }) {
  const code = useRef<HTMLElement>(null);
  const [isCopied, setCopied] = useState(false);

  function copy() {
    if (code.current) getSelection()?.selectAllChildren(code.current);
    // eslint-disable-next-line @typescript-eslint/no-deprecated -- navigator.clipboard is absent over plain HTTP
    setCopied(document.execCommand("copy"));
    setTimeout(setCopied, 2000, false);
  }

  return (
    <div class="copyable">
      <code ref={code}>{text}</code>
      <IconButton icon={isCopied ? Check : Copy} label={isCopied ? "Copied" : `Copy ${what}`} onClick={copy} />
    </div>
  );
}
