-- A dump of a generated store of format 1. Never change it: it stands for users' stores.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE changes (
        id INTEGER PRIMARY KEY, operation INTEGER NOT NULL REFERENCES operations, image TEXT NOT NULL,
        edits TEXT NOT NULL, added TEXT NOT NULL, removed TEXT NOT NULL,
        file_exists INTEGER, units TEXT NOT NULL);
INSERT INTO "changes" VALUES(1,1,'images/a.png','[[6, null, "0 200 250 30 30\n"]]','[["edited", "edit", [200.0, 250.0, 30.0, 30.0], 0, "", null], ["extra", "accept", [200.0, 250.0, 30.0, 30.0], 0, "", [200.0, 250.0, 30.0, 30.0]]]','[]',NULL,'pixels');
INSERT INTO "changes" VALUES(2,2,'images/a.png','[]','[["extra", "adjust", [300.0, 250.0, 30.0, 30.0], 1, "", [310.0, 240.0, 30.0, 30.0]]]','[]',NULL,'pixels');
INSERT INTO "changes" VALUES(3,3,'images/a.png','[]','[["misplaced", "flag", [50.0, 150.0, 40.0, 20.0], 0, "h\u00e9llo", null]]','[]',NULL,'pixels');
INSERT INTO "changes" VALUES(4,4,'images/a.png','[]','[["missed", "reject", [250.0, 50.0, 40.0, 20.0], 0, "", null]]','[]',NULL,'pixels');
INSERT INTO "changes" VALUES(5,5,'images/a.png','[[1, "0 150 50 40 20\n", "1 150 50 40 20\n"]]','[["conflict", "accept", [150.0, 50.0, 40.0, 20.0], 1, "", null]]','[]',NULL,'pixels');
INSERT INTO "changes" VALUES(6,6,'images/a.png','[[1, "1 150 50 40 20\n", "0 150 50 40 20\n"]]','[]','[["conflict", "accept", [150.0, 50.0, 40.0, 20.0], 1, "", null]]',NULL,'pixels');
INSERT INTO "changes" VALUES(7,7,'images/a.png','[[1, "0 150 50 40 20\n", "1 150 50 40 20\n"]]','[["conflict", "accept", [150.0, 50.0, 40.0, 20.0], 1, "", null]]','[]',NULL,'pixels');
INSERT INTO "changes" VALUES(8,8,'images/a.png','[[1, "0 150 50 40 20\n", "1 150 50 40 20\n"], [1, "1 150 50 40 20\n", "0 150 50 40 20\n"], [1, "0 150 50 40 20\n", "1 150 50 40 20\n"]]','[]','[]',1,'pixels');
INSERT INTO "changes" VALUES(9,9,'images/b.png','[]','[["image", "checked", [0.0, 0.0, 0.0, 0.0], -1, "", null]]','[]',1,'pixels');
CREATE TABLE contents (hash TEXT PRIMARY KEY, zlib BLOB NOT NULL);
INSERT INTO "contents" VALUES('d29e44344c7bbd7bccd03634dfaf8386',X'780133503035002113030523032E03054354AE112A17C8032940568CCA3744920700B8FB0F16');
INSERT INTO "contents" VALUES('09bc0911b68825ca371c5956b69bb699',X'780133503035002113030523032E03054354AE112A17C8032940568CCA3744913732009A0A546F0C425C00C1EC11BF');
CREATE TABLE open_batch (
        file TEXT PRIMARY KEY, before TEXT REFERENCES contents, after TEXT);
CREATE TABLE operations (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, launch TEXT NOT NULL,
        kind TEXT NOT NULL, description TEXT NOT NULL);
INSERT INTO "operations" VALUES(1,1.79820114081719541546e+09,'c7616cc67ed84a54bef97dbd3d74ba13','do','accept');
INSERT INTO "operations" VALUES(2,1.79820114084250760075e+09,'c7616cc67ed84a54bef97dbd3d74ba13','do','adjust');
INSERT INTO "operations" VALUES(3,1.79820114085252094268e+09,'c7616cc67ed84a54bef97dbd3d74ba13','do','flag');
INSERT INTO "operations" VALUES(4,1.79820114085439944264e+09,'c7616cc67ed84a54bef97dbd3d74ba13','do','reject');
INSERT INTO "operations" VALUES(5,1.79820114086044597623e+09,'c7616cc67ed84a54bef97dbd3d74ba13','do','accept');
INSERT INTO "operations" VALUES(6,1.79820114086109972004e+09,'c7616cc67ed84a54bef97dbd3d74ba13','undo','accept');
INSERT INTO "operations" VALUES(7,1.79820114086142611507e+09,'c7616cc67ed84a54bef97dbd3d74ba13','redo','accept');
INSERT INTO "operations" VALUES(8,1.79820114093963241575e+09,'61f7fb76b4ae4588bb038aac25f65f39','rebase','c7616cc67ed84a54bef97dbd3d74ba13');
INSERT INTO "operations" VALUES(9,1.79820114094739532469e+09,'61f7fb76b4ae4588bb038aac25f65f39','do','mark_checked');
CREATE TABLE restore_points (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, launch TEXT NOT NULL UNIQUE, description TEXT NOT NULL,
        last_operation INTEGER NOT NULL, last_write INTEGER NOT NULL);
INSERT INTO "restore_points" VALUES(1,1.79820114083212184903e+09,'c7616cc67ed84a54bef97dbd3d74ba13-0','review',0,0);
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "settings" VALUES('detector','{"model": "geotrax", "imgsz": 320, "conf": 0.05, "iou": null, "classes": null, "max_det": null, "device": null, "model_kwargs": {}, "models_dir": null, "runtime": "auto", "fast": false, "tile": null, "tile_overlap": 0.2}');
INSERT INTO "settings" VALUES('predictions','"./found"');
INSERT INTO "settings" VALUES('learned','null');
INSERT INTO "settings" VALUES('class_maps','{"./found": {"0": 0, "1": 1}}');
INSERT INTO "settings" VALUES('thresholds','{"conf": 0.3, "merge_iou": 0.45}');
INSERT INTO "settings" VALUES('matched_by_id','false');
CREATE TABLE unsaved (
        launch TEXT NOT NULL, image TEXT NOT NULL, file TEXT NOT NULL,
        base TEXT REFERENCES contents, since INTEGER NOT NULL REFERENCES operations,
        PRIMARY KEY (launch, image));
INSERT INTO "unsaved" VALUES('61f7fb76b4ae4588bb038aac25f65f39','images/a.png','labels_hbb/a.txt','09bc0911b68825ca371c5956b69bb699',8);
INSERT INTO "unsaved" VALUES('61f7fb76b4ae4588bb038aac25f65f39','images/b.png','labels_hbb/b.txt',NULL,9);
CREATE TABLE writes (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, file TEXT NOT NULL, before TEXT REFERENCES contents);
INSERT INTO "writes" VALUES(1,1.79820114083212184903e+09,'labels_hbb/a.txt','d29e44344c7bbd7bccd03634dfaf8386');
CREATE INDEX operations_by_launch ON operations (launch);
CREATE INDEX changes_by_image ON changes (image);
CREATE INDEX changes_by_operation ON changes (operation);
COMMIT;
