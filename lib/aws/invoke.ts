import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { clientOptions } from './client-options.ts';

const client = new LambdaClient({ requestHandler: { ...clientOptions.requestHandler, socketTimeout: 60_000 } });

export async function invoke<T>(FunctionName: string, event: object, abortSignal: AbortSignal): Promise<T> {
  const command = new InvokeCommand({ FunctionName, Payload: JSON.stringify(event) });
  const { FunctionError, Payload } = await client.send(command, { abortSignal });
  const answer: unknown = JSON.parse(new TextDecoder().decode(Payload));
  if (FunctionError) throw new Error((answer as { errorMessage?: string }).errorMessage ?? FunctionError);
  return answer as T;
}
