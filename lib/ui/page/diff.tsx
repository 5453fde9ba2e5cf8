import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { RevisionDiff } from '../../inspect/history/revision-diff.ts';
import { Asides, counted, FirstFew } from './parts.tsx';
import { pathFor, useAnswer } from './server.tsx';

interface Part {
  title: string;
  lines: string[];
}

const signs = { add: '+', change: '~', remove: '-' };
const lineTones: Record<string, string> = { '+': 'good', '-': 'bad', '~': 'warn', '@': 'idle' };
const linesAtFirst = 200;

function partsOf({ chart, values, changes, pathsOnly }: RevisionDiff): Part[] {
  const valueLines = values.flatMap(({ name, type, before, after }) => {
    if (pathsOnly) return `${signs[type]}${name}`;
    return [before === null ? [] : `-${name}: ${before}`, after === null ? [] : `+${name}: ${after}`].flat();
  });
  return [
    ...(chart ? [{ title: 'Chart', lines: [`-${chart.before}`, `+${chart.after}`] }] : []),
    ...(values.length > 0 ? [{ title: 'Values', lines: valueLines }] : []),
    ...changes.map(({ type, object: { kind, namespace, name }, paths, diff }) => ({
      title: `${type} ${kind} ${namespace ? `${namespace}/` : ''}${name}`,
      lines: pathsOnly ? paths.map((path) => `~${path.join('.')}`) : diff.split('\n'),
    })),
  ];
}

/** What changed between two revisions. The server has masked it. */
export function Diff({ id, from, to }: { id: string; from: number; to: number }): VNode {
  const { value, fault } = useAnswer<RevisionDiff>({ path: pathFor('diff', { id, from: `${from}`, to: `${to}` }) });
  if (!value) return <Asides texts={[fault ? `Cannot compare them: ${fault}` : 'Comparing…']} />;
  const parts = partsOf(value);
  return (
    <div class="diff">
      <FirstFew items={parts} count={10} noun="object" draw={(part) => <Patch key={part.title} {...part} />} />
      <Asides texts={parts.length > 0 ? value.limits : [`Revisions ${from} and ${to} are the same.`]} />
    </div>
  );
}

function Patch({ title, lines }: Part): VNode {
  const [limit, setLimit] = useState(linesAtFirst);
  return (
    <li>
      <figure>
        <figcaption>{title}</figcaption>
        {lines.length > 0 && (
          <pre tabIndex={0}>
            {lines.slice(0, limit).map((line, index) => (
              <span key={index} class={lineTones[line.charAt(0)]}>
                {line}
              </span>
            ))}
          </pre>
        )}
        {lines.length > limit && (
          <button class="more" onClick={() => setLimit(Infinity)}>
            Show {counted(lines.length - limit, 'more line')}
          </button>
        )}
      </figure>
    </li>
  );
}
