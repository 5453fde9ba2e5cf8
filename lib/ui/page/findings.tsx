import type { VNode } from 'preact';
import type { Explanation, TemplatePlace, ValuePlace } from '../../inspect/explanation.ts';
import type { FailureView } from '../../inspect/release-view.ts';
import type { Row } from '../protocol.ts';
import { Asides } from './parts.tsx';
import { pathFor, settleMs, useAnswer } from './server.tsx';

/** The cause at once, and where to change it as soon as that is known. */
export function Findings({ row, failure }: { row: Row; failure: FailureView }): VNode {
  const path = pathFor('explanation', { id: row.id });
  const { value, fault, version } = useAnswer<Explanation>({ path, version: row.version, delayMs: settleMs });
  // That of an earlier failure would point at the wrong place.
  const explanation = version === row.version || value?.cause === failure.cause ? value : undefined;
  const { kind, step, count, cause, remedy } = failure;
  const hint = explanation?.hint ?? failure.hint;
  return (
    <>
      <section>
        <h3>
          Cause
          <span>
            {kind} at {step}
            {count > 1 && `, ${count} times`}
          </span>
        </h3>
        <pre class={`verdict ${kind === 'Blocked' ? 'warn' : 'bad'}`} tabIndex={0}>
          {cause}
        </pre>
        {hint && (
          <p class="hint">
            <b>Hint</b> {hint}
          </p>
        )}
        {remedy && (
          <p class="aside">
            Remedy: {remedy.action} {remedy.outcome}
            {remedy.message && ` (${remedy.message})`}
          </p>
        )}
      </section>
      {explanation?.template && <Template {...explanation.template} />}
      {explanation && explanation.values.length > 0 && (
        <section>
          <h3>{explanation.values.length > 1 ? 'Values' : 'Value'}</h3>
          {explanation.values.map((place) => (
            <Value key={place.name} {...place} />
          ))}
        </section>
      )}
      <Asides
        texts={
          explanation?.limits ?? [fault ? `Cannot look further: ${fault}` : 'Looking at the chart and the values…']
        }
      />
    </>
  );
}

function Template({ file, line, lines }: TemplatePlace): VNode {
  return (
    <section>
      <h3>Template</h3>
      <figure>
        <figcaption>{line ? `${file}:${line}` : file}</figcaption>
        {lines.length > 0 && (
          <pre tabIndex={0}>
            {lines.map(({ number, text }) => (
              <span key={number} class={number === line ? 'line at-fault' : 'line'} data-number={number}>
                {text}
              </span>
            ))}
          </pre>
        )}
      </figure>
    </section>
  );
}

function Value({ name, value, origin }: ValuePlace): VNode {
  const layer = origin && `${origin.chartDefault ? "the chart's default in " : ''}${origin.layer}`;
  return (
    <figure>
      <figcaption>
        {origin ? `from ${layer}${origin.line ? `, line ${origin.line}` : ''}` : 'nothing sets it'}
      </figcaption>
      <pre class="value">
        <b>{name}</b>
        {value !== undefined && `: ${value}`}
      </pre>
    </figure>
  );
}
