import { Plus, Server } from "lucide-preact";

import { Empty } from "../../components/Notice";
import { open } from "../../desk/windows";
import { isOperator } from "../../pool/store";

export function NoNodes() {
  return (
    <Empty icon={Server} title="The pool has no nodes yet">
      {isOperator.value ? (
        <button class="primary" onClick={() => open("add-node")}>
          <Plus size={14} /> Add node
        </button>
      ) : (
        "An operator can add one."
      )}
    </Empty>
  );
}
