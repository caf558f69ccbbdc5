-- A dump of a generated store of format 1. Never change it: it stands for users' stores.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE detections (
        fingerprint TEXT NOT NULL, hash TEXT NOT NULL, rows BLOB NOT NULL, PRIMARY KEY (fingerprint, hash));
INSERT INTO "detections" VALUES('ffffffffffffffffffffffffffffffff','00000000000000000000000000000000',X'0000000000000000000000000000F83F000000000000004000000000000008400000000000001040000000000000D03F');
CREATE TABLE detectors (fingerprint TEXT PRIMARY KEY, names TEXT NOT NULL);
INSERT INTO "detectors" VALUES('ffffffffffffffffffffffffffffffff','{"0": "Car"}');
CREATE TABLE images (
        image TEXT PRIMARY KEY, bytes INTEGER NOT NULL, changed_ns INTEGER NOT NULL,
        width INTEGER NOT NULL, height INTEGER NOT NULL, hash TEXT);
INSERT INTO "images" VALUES('images/a.png',1434,1798201140273129821,400,300,NULL);
INSERT INTO "images" VALUES('images/b.png',1426,1798201140281129821,400,300,NULL);
COMMIT;
