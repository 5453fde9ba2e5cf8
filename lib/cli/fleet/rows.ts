import { remarkOn } from '../output.ts';
import { type Column, printTable, type TableOptions } from '../table.ts';
import { type Answer, type Fault, isFleet } from './answers.ts';

/** `cluster` is unset for a command on one cluster, and `-o json` then leaves it out. */
export type InCluster<T> = T & { cluster?: string };

type Row<T> = { item: T; fault?: undefined } | { cluster?: string; fault: Fault };

export interface FleetTable<T> {
  rows: T[];
  columns: Column<T>[];
  /** The first column, where there are several clusters. */
  clusterColumn: Column<T>;
  /** What to say in place of a table without rows. */
  ifEmpty: () => void;
}

export const clusterColumn: Column<InCluster<object>> = { title: 'CLUSTER', text: ({ cluster }) => cluster };

/** A cluster that has failed is a row at the end, with its cause in the last column. */
export function printFleetTable<T>(answers: Answer<unknown>[], table: FleetTable<T>, options: TableOptions): void {
  const faults = answers.flatMap(({ cluster, fault }) => (fault ? { cluster, fault } : []));
  const rows: Row<T>[] = [...table.rows.map((item) => ({ item })), ...faults];
  if (rows.length === 0) return table.ifEmpty();
  const columns = isFleet(answers) ? [table.clusterColumn, ...table.columns] : table.columns;
  const withFaults = columns.map((column, index): Column<Row<T>> => ({
    ...column,
    text: (row) => {
      if (!row.fault) return column.text(row.item);
      if (index === 0) return row.cluster;
      if (index === columns.length - 1) return row.fault.message;
      return column.isState ? row.fault.status : undefined;
    },
    style: (row) => (row.fault ? 'red' : column.style?.(row.item)),
  }));
  printTable(rows, withFaults, options);
}

/** A terminal cuts a row's cause, and a pipe may filter the row out. */
export function remarkFaults(answers: Answer<unknown>[]): void {
  for (const { cluster, fault } of answers) if (fault) remarkOn(cluster, 'error', fault.message);
}
