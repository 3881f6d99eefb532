-- The workload groups that roster uses if it finds them. Run this as an administrator.
-- Add your release's CPU and memory properties; their names differ between 2.1, 3 and 4.
CREATE WORKLOAD GROUP IF NOT EXISTS roster_stream PROPERTIES ("max_concurrency" = "256", "max_queue_size" = "1024", "queue_timeout" = "30000");
CREATE WORKLOAD GROUP IF NOT EXISTS roster_rebuild PROPERTIES ("max_concurrency" = "32", "max_queue_size" = "1024", "queue_timeout" = "120000");
