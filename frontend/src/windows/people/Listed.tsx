// A table of something that the People window lists.

import type { ComponentChildren } from "preact";

import { type Column, DataTable } from "../../components/DataTable";
import { Loaded } from "../../components/Notice";
import { filtered } from "../../format";
import { useListing } from "../../pool/useListing";

interface Props<Row> {
  label: string;
  path: string;
  query: string;
  columns: Column<Row>[];
  keyOf: (row: Row) => string;
  wordsOf: (row: Row) => string;
  /** The buttons of a row, if this user has any. */
  actions?: false | ((row: Row) => ComponentChildren);
  empty: string;
}

export function Listed<Row>({ label, path, query, columns, keyOf, wordsOf, actions, empty }: Props<Row>) {
  // What is in use, and when a token last was, change with no word from the feed.
  const listing = useListing<Row[]>(path, { topic: "people", everySeconds: 15 });
  const buttons = actions ? [{ title: "Actions", hidesTitle: true, cell: actions, width: 80, isFigure: true }] : [];
  return (
    <Loaded listing={listing}>
      {(rows) => (
        <DataTable
          label={label}
          rows={filtered(rows, query, wordsOf)}
          columns={[...columns, ...buttons]}
          keyOf={keyOf}
          empty={<p class="empty">{rows.length > 0 ? "Nothing matches." : empty}</p>}
        />
      )}
    </Loaded>
  );
}
