import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ranOutOfMemory } from '../../lib/helm/memory.ts';
import { runLimited, shareMemory } from '../../lib/helm/process.ts';
import { parseSettings } from '../../lib/settings/settings.ts';
import { chartYaml } from '../support/chart-servers.ts';
import { scratchFolder, writeFiles } from '../support/operators.ts';
import { MemoryBudget } from '../../lib/helm/memory-budget.ts';

/** With `holds`, it keeps the string for a while, so that a busy machine cannot miss it. */
function renderStringOf(mib: number, holds = false) {
  const wait = holds ? '{{ $l := until 4000 }}{{ range $l }}{{ range $l }}{{ end }}{{ end }}' : '';
  const cwd = writeFiles(scratchFolder(), {
    'Chart.yaml': chartYaml(),
    'templates/size.yaml': `{{ $s := repeat ${mib << 20} "x" }}${wait}size: {{ len $s }}`,
  });
  const settings = parseSettings({ renderMemoryMib: 256 });
  return runLimited('helm', ['template', '.'], { cwd, settings, signal: new AbortController().signal });
}

test('a render within the memory limit is left alone', async () => {
  assert.match(await renderStringOf(32), /^size: 33554432$/m);
});

test('one allocation far past the memory limit ends the render, with that cause', async () => {
  // Whether the kernel refuses it depends on where Go's heap lies, which differs from run to run.
  for (let run = 0; run < 10; run++) await assert.rejects(renderStringOf(950), /passed the memory limit of 256 MiB/);
});

test('under a limit on the process, a render that outgrows its share gets more, or the limit as its cause', async (t) => {
  t.after(() => shareMemory(undefined));
  const within = (limitMib: number) => {
    const budget = new MemoryBudget(limitMib, 8, () => 150);
    shareMemory(budget);
    const take = t.mock.method(budget, 'take');
    return () => take.mock.calls.map(({ arguments: [mib] }) => mib);
  };
  const asked = within(640);
  assert.match(await renderStringOf(1), /^size: 1048576$/m);
  assert.match(await renderStringOf(120, true), /^size: 125829120$/m);
  await assert.rejects(renderStringOf(950), /passed the memory limit of 256 MiB/);
  assert.deepEqual(asked(), [80, 80, 256, 80, 256]);
  within(280);
  await assert.rejects(
    renderStringOf(140, true),
    /passed the 98 MiB that helmq's own memory limit of 280 MiB leaves for it/,
  );
});

test("a crash of Go's collector counts as memory, and a program's own panic or error does not", () => {
  const crash = 'SIGSEGV: segmentation violation\nPC=0x4374bd m=4 sigcode=1 addr=0x0\n';
  const panic = 'panic: runtime error: nil pointer dereference\n[signal SIGSEGV: segmentation violation code=0x1]\n';
  assert.deepEqual(
    [ranOutOfMemory(2, crash), ranOutOfMemory(2, panic), ranOutOfMemory(1, `Error: execution error at (a):\n${crash}`)],
    [true, false, false],
  );
});
