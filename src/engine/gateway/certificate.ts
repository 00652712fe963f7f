// The certificate with which the gateway stands in for a registry. It is no authority: it is good for its own hosts alone.
import { generateKeyPairSync, randomBytes, sign } from "node:crypto";
import ipaddr from "ipaddr.js";

const DAY_MS = 86_400_000;
const TAG = { integer: 2, bits: 3, octets: 4, oid: 6, text: 12, time: 23, sequence: 48, set: 49 };
const OID = {
  ecdsaWithSha256: "2a8648ce3d040302",
  commonName: "550403",
  subjectAltName: "551d11",
  extendedKeyUsage: "551d25",
  serverAuth: "2b06010505070301",
};

function der(tag: number, ...parts: Uint8Array[]): Buffer {
  const body = Buffer.concat(parts);
  const { length } = body;
  const longForm = length < 256 ? [0x81, length] : [0x82, length >> 8, length & 255];
  return Buffer.concat([Buffer.from([tag, ...(length < 128 ? [length] : longForm)]), body]);
}

const sequence = (...parts: Uint8Array[]): Buffer => der(TAG.sequence, ...parts);
const oid = (name: keyof typeof OID): Buffer => der(TAG.oid, Buffer.from(OID[name], "hex"));
const daysFromNow = (days: number): Buffer =>
  der(TAG.time, Buffer.from(new Date(Date.now() + days * DAY_MS).toISOString().replace(/^\d\d|[-:T]|\.\d+/g, "")));
const altName = (host: string): Buffer =>
  ipaddr.isValid(host) ? der(0x87, Buffer.from(ipaddr.parse(host).toByteArray())) : der(0x82, Buffer.from(host));

export interface Certificate {
  cert: string;
  key: string;
}

/** Self-signed, as RFC 5280 lays it out. */
export function makeCertificate(hosts: string[]): Certificate {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const name = sequence(der(TAG.set, sequence(oid("commonName"), der(TAG.text, Buffer.from("tangle gateway")))));
  const algorithm = sequence(oid("ecdsaWithSha256"));
  // Through a proxy, npm takes a host that is an address for localhost.
  const names = hosts.some((host) => ipaddr.isValid(host)) ? [...hosts, "localhost"] : hosts;
  const extensions = sequence(
    sequence(oid("subjectAltName"), der(TAG.octets, sequence(...names.map(altName)))),
    sequence(oid("extendedKeyUsage"), der(TAG.octets, sequence(oid("serverAuth")))),
  );
  const version = der(0xa0, der(TAG.integer, Buffer.from([2])));
  const serial = der(TAG.integer, Buffer.from([1]), randomBytes(8));
  const validity = sequence(daysFromNow(-2), daysFromNow(365));
  const key = publicKey.export({ type: "spki", format: "der" });
  const signed = sequence(version, serial, algorithm, name, validity, name, key, der(0xa3, extensions));
  const whole = sequence(signed, algorithm, der(TAG.bits, Buffer.from([0]), sign("sha256", signed, privateKey)));
  const lines = whole.toString("base64").replace(/.{1,64}/g, "$&\n");
  return {
    cert: `-----BEGIN CERTIFICATE-----\n${lines}-----END CERTIFICATE-----`,
    key: privateKey.export({ type: "pkcs8", format: "pem" }).toString(),
  };
}
