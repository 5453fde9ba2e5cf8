import { formatManifest } from '../helm/manifest.ts';
import type { ValuePath } from '../inspect/explanation.ts';
import type { Change } from '../inspect/preview/change.ts';
import type { Difference } from '../inspect/preview/diff.ts';
import type { Rendering } from '../inspect/preview/render.ts';
import type { ReleaseValues } from '../inspect/preview/values.ts';
import { childrenOf } from '../inspect/values/paths.ts';
import type { Json } from '../util/json.ts';
import { describeObject } from '../release/object.ts';
import { oneLine, plainText } from '../util/text.ts';
import { formatYaml } from '../yaml/yaml.ts';
import { describeOrigin } from './explanation.ts';
import { paint, remark } from './output.ts';
import { print } from './terminal.ts';
import { printPatch } from './revisions.ts';

const maxCommentColumn = 56;

const comment = (text: string): string => `# ${plainText(oneLine(text))}`;

/** YAML that Helm reads as the same values, with each one's origin as a comment. */
export function printValues({ values, origins }: ReleaseValues, title?: string): void {
  const rowsOf = (value: Json, path: ValuePath): { text: string; path?: ValuePath }[] => {
    const children = childrenOf(value);
    if (children.length === 0) return [{ text: formatYaml(value).trimEnd(), path }];
    return children.flatMap(([key, child]) => {
      const rows = rowsOf(child, [...path, key]);
      const lead = typeof key === 'number' ? '-' : `${formatYaml(key).trimEnd()}:`;
      const isBlock = lead !== '-' && childrenOf(child).length > 0;
      const indented = rows.map((row, index) => ({
        ...row,
        text: `${index === 0 && !isBlock ? lead : ' '} ${row.text}`,
      }));
      return isBlock ? [{ text: lead }, ...indented] : indented;
    });
  };
  const originAt = new Map(origins.map(({ path, origin }) => [JSON.stringify(path), origin]));
  const rows = rowsOf(values, []).map(({ text, path }) => ({
    text: plainText(text),
    origin: originAt.get(JSON.stringify(path)),
  }));
  const column = rows.reduce(
    (widest, { text }) => (text.length <= maxCommentColumn ? Math.max(widest, text.length) : widest),
    0,
  );
  if (title) print(`---\n${comment(title)}`);
  for (const { text, origin } of rows) {
    print(
      origin
        ? `${text.padEnd(column)}  ${paint(origin.chartDefault ? 'dim' : 'cyan', comment(describeOrigin(origin)))}`
        : text,
    );
  }
}

export function printObjects({ objects }: Rendering, title: string): void {
  for (const item of objects) {
    process.stdout.write(plainText(formatManifest([item])).replace('\n', () => `\n${comment(`Release: ${title}`)}\n`));
  }
}

export function printChanges(changes: Change[], oldSide: string): void {
  for (const { type, object, diff } of changes) {
    const name = describeObject(object);
    printPatch(
      type === 'create' ? '/dev/null' : `${oldSide} ${name}`,
      type === 'delete' ? '/dev/null' : `next ${name}`,
      diff.split('\n'),
    );
  }
}

export function countsOf(changes: Change[]): string {
  const count = (type: Change['type']): number => changes.filter((change) => change.type === type).length;
  return `${count('create')} to add, ${count('update')} to change, ${count('delete')} to prune`;
}

/** The diff goes to standard output, and the summary to standard error. */
export function printDifference({ action, comparedWith, changes, hooks }: Difference, title: string): void {
  printChanges(changes, comparedWith === 'stored' ? 'stored' : 'live');
  const drift = changes.length > 0 ? `; the cluster has drifted from it in ${changes.length} of its objects` : '';
  if (action === 'none') remark(`${title}: no rollout is due, as these inputs are deployed${drift}`);
  else if (action === 'adopt') remark(`${title}: the deployed revision is adopted as it is${drift}`);
  else remark(`${title}: ${action}, with ${countsOf(changes)}`);
  for (const { event, kind, name } of hooks) remark(`  runs the ${event} hook ${kind} ${name}`);
}
