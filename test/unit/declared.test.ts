import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { zipSync } from 'fflate';
import { answerBody } from '../../lib/aws/custom-resource.ts';
import { packagedChart } from '../../lib/declared/chart-asset.ts';
import { declaredIn, planDeclaration, planWithdrawal, withDeclared } from '../../lib/declared/declaration.ts';
import { failedPhysicalId, newPhysicalId, readPhysicalId } from '../../lib/declared/physical-id.ts';
import { placeIn, releaseIn } from '../../lib/declared/properties.ts';
import { afterLook, maxWaitMs, waitSchema } from '../../lib/declared/wait.ts';
import { contentFor } from '../../lib/dialects/declared.ts';
import { parseSettings } from '../../lib/settings/settings.ts';
import { chartYaml, packChart, unpackChart } from '../support/chart-servers.ts';

const samples = JSON.parse(readFileSync(new URL('../formats/declared-1.json', import.meta.url), 'utf8'));
const at = (hour: number) => new Date(Date.UTC(2027, 0, 1, hour)).toISOString();
const content = (version: string) => ({ spec: { chart: 'web', version }, annotations: {} });
let requests = 0;

/** The requests about one Create of a construct. */
function construct(logicalId: string, stack = 'stack') {
  const physical = newPhysicalId(stack, logicalId, `create-${++requests}`);
  const request = (more = {}, physicalId = physical) => {
    return { stack, logicalId, ...readPhysicalId(physicalId), id: `${++requests}`, isRollingBack: false, ...more };
  };
  return Object.assign(request, { failed: failedPhysicalId(physical) });
}

describe('a Delete', () => {
  const web = construct('Web');
  const [installed, adopted] = [undefined, 'release'].map((found) =>
    planDeclaration(found, content('1'), web(), at(8)),
  );
  const [earlier, later] = [{ completedAt: at(7) }, { completedAt: at(9) }];
  const cases = {
    'uninstalls what was installed': [installed, web(later), 'uninstall'],
    'uninstalls what was adopted, once that deployment has gone through': [adopted, web(later), 'uninstall'],
    'in a rollback uninstalls what was installed': [installed, web({ ...earlier, isRollingBack: true }), 'uninstall'],
    'in a rollback leaves what was adopted': [adopted, web({ ...earlier, isRollingBack: true }), 'disown'],
    'of a stack whose rollback failed leaves what was adopted': [adopted, web(), 'disown'],
    'after a failed Create leaves what was there, even a deployment later': [adopted, web(later, web.failed), 'disown'],
    'after a cancelled Create undoes it': [installed, web(earlier, 'Platform-Web-1A2B3C'), 'uninstall'],
    'after a cancelled Create leaves what a later one made': [installed, web(later, 'Platform-Web-1A2B3C'), 'nothing'],
    'of a replaced resource leaves what its logical ID has now': [installed, construct('Web')(later), 'nothing'],
    'of another logical ID does nothing': [installed, { ...web(later), logicalId: 'Shop' }, 'nothing'],
    'of another stack does nothing': [installed, { ...web(later), stack: 'other' }, 'nothing'],
    'in a rollback leaves what an earlier deployment made': [
      installed,
      web({ ...later, isRollingBack: true }),
      'nothing',
    ],
    'leaves a resource that no stack declares': [content('1'), web(later), 'nothing'],
  };
  for (const [name, [found, request, expected]] of Object.entries(cases))
    test(name, () => assert.equal(planWithdrawal(found, request, false).do, expected));

  test('in a rollback leaves an install that went over running objects', () =>
    assert.equal(planWithdrawal(installed, web(earlier), true).do, 'disown'));

  test('leaves a resource whose annotation cannot be read', () => {
    for (const text of ['{', samples.annotation.replace('"v":1', '"v":2')]) {
      const found = declaredIn({ metadata: { annotations: { 'helmq.dev/declared-by': text } } });
      assert.deepEqual(planWithdrawal(found, web(later), false), { do: 'nothing', because: 'no stack declares it' });
    }
  });
});

describe('a Create or an Update', () => {
  const web = construct('Web');

  test('writes nothing when it comes again, even after later ones', () => {
    const [create, update] = [web(), web({ completedAt: at(9) })];
    const updated = planDeclaration(
      planDeclaration(undefined, content('1'), create, at(8)),
      content('2'),
      update,
      at(10),
    );
    assert.equal(updated.spec.version, '2');
    for (const again of [create, update])
      assert.equal(planDeclaration(updated, content('1'), again, at(11)), undefined);
  });

  test("can put back a person's resource, with its own metadata kept, until a deployment goes through", () => {
    const metadata = { labels: { team: 'shop' }, annotations: { note: 'kept', 'helmq.dev/wait': 'true' } };
    const theirs = { metadata, spec: { chart: 'web', set: { a: 1 } } };
    const taken = withDeclared(theirs, planDeclaration(declaredIn(theirs), content('1'), web(), at(8)));
    assert.deepEqual(Object.keys(taken.metadata.annotations), ['note', 'helmq.dev/declared-by']);
    const changed = withDeclared(taken, planDeclaration(declaredIn(taken), content('2'), web(), at(8)));
    assert.deepEqual(withDeclared(changed, planWithdrawal(declaredIn(changed), web(), false).declared), theirs);
    const settled = planDeclaration(declaredIn(changed), content('3'), web({ completedAt: at(9) }), at(10));
    assert.deepEqual([settled.declaration.before, settled.declaration.since], [undefined, at(8)]);
  });

  test('does not take what an earlier Create of its logical ID left for its own', () => {
    const left = planDeclaration('release', content('1'), web(), at(8));
    const again = construct('Web');
    const taken = planDeclaration(left, content('2'), again({ completedAt: at(9) }), at(10));
    const plan = planWithdrawal(taken, again({ completedAt: at(9) }, again.failed), false);
    assert.deepEqual([plan.do, plan.declared.spec], ['restore', content('1').spec]);
  });

  test('keeps an annotation of the same size through any number of renames', () => {
    let declared;
    const sizes = [10, 11, 12, 13, 14, 15].map((hour) => {
      declared = planDeclaration(
        declared,
        content('1'),
        construct('Web')({ completedAt: at(hour - 0.5) }),
        at(hour - 0.9),
      );
      return JSON.stringify(declared).split('physicalId').length;
    });
    assert.equal(sizes.at(-1), sizes[1]);
  });
});

describe('the wait', () => {
  const wait = waitSchema.parse(samples.wait);
  const after = (outcome: string, ms: number, from = wait) =>
    afterLook(from, { outcome, message: 'the news' }, wait.startedAt + ms);

  test('looks ever less often, and outlasts the timeout while the release is rolling out', () => {
    assert.deepEqual(
      [0, 60_000, 50 * 60_000].map((ms) => after('working', ms).delayMs),
      [2000, 6000, 15_000],
    );
  });

  test('answers before CloudFormation gives up, with what it was waiting for', () => {
    assert.ok(maxWaitMs + 15_000 + 60_000 < 3_600_000);
    assert.deepEqual(after('working', maxWaitMs), { do: 'answer', fault: 'gave up after 58m: the news' });
  });

  test('gives a stalled release its timeout, counted from when it last got on', () => {
    const stalled = after('stalled', 100_000).wait;
    assert.equal(after('stalled', 399_000, stalled).do, 'wait');
    assert.equal(after('stalled', 400_000, stalled).fault, 'gave up after 6m: the news');
    assert.equal(after('stalled', 400_000, after('working', 200_000, stalled).wait).do, 'wait');
  });

  test('fits any reason into an answer, and keeps both of its ends', () => {
    for (const filler of ['x', '😀', '\u0001', '"']) {
      const body = answerBody(wait.reply, `the cause ${filler.repeat(20_000)} Hint: mend it`);
      assert.ok(body.length <= 4096 && body.length > 3000, `${body.length} bytes`);
      assert.match(JSON.parse(body).Reason, /^the cause .* Hint: mend it$/s);
    }
  });
});

describe('a chart asset', () => {
  const packaged = (files: object) => {
    const zip = zipSync(Object.fromEntries(Object.entries(files).map(([path, data]) => [path, Buffer.from(data)])));
    return packagedChart('chart.zip', Buffer.from(zip), parseSettings({}));
  };
  const files = { 'Chart.yaml': chartYaml(), 'templates/': '', 'templates/a.yaml': 'a', 'charts/sub.tgz': packChart() };

  test('packs as Helm would, and to the same bytes each time', async () => {
    const ignoring = { ...files, '.helmignore': '\uFEFFdocs/\r\n', 'docs/big.md': 'x' };
    const archive = await packaged(ignoring);
    assert.deepEqual(Object.keys(unpackChart(archive)), [
      '.helmignore',
      'Chart.yaml',
      'charts/sub.tgz',
      'templates/a.yaml',
    ]);
    assert.deepEqual(await packaged(ignoring), archive);
  });

  test('is taken as it is if it is packaged', async () =>
    assert.deepEqual(await packagedChart('chart.tgz', packChart(), parseSettings({})), packChart()));

  test('is refused by name if it is no chart, or too large', async () => {
    await assert.rejects(packaged({ 'web/Chart.yaml': chartYaml() }), /there is no Chart\.yaml in chartAsset/);
    await assert.rejects(
      packaged({ ...files, noise: randomBytes(1_300_000) }),
      /packs to 1\.2 MiB.*Push the chart to ECR/,
    );
  });
});

describe('format version 1 of a declared release', () => {
  test('its properties give the same resource, so that a new helmq stores no revision', () => {
    assert.deepEqual(JSON.parse(JSON.stringify(contentFor(releaseIn(samples.properties).release))), samples.content);
    const target = { namespace: 'apps', name: 'web' };
    assert.deepEqual(placeIn({ ...samples.properties, Values: 7 }), { cluster: 'edge', target, timeout: '5m' });
  });

  test('its annotation still undoes a rename', () => {
    const metadata = { annotations: { 'helmq.dev/declared-by': samples.annotation } };
    const found = declaredIn({ metadata, spec: { chart: 'web', version: '2.0.0', valuesContent: 'a: 1' } });
    const request = { stack: 'stack', logicalId: 'Shop', physicalId: 'helmq-00000000000000b2', completedAt: at(9) };
    const { spec, declaration } = planWithdrawal(found, request, false).declared;
    assert.deepEqual([spec, declaration.logicalId], [{ chart: 'web', version: '1.0.0' }, 'Web']);
  });

  test('its wait opens whole', () => assert.deepEqual(waitSchema.parse(samples.wait), samples.wait));
});
