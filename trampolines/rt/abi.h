// Code generated from internal/abi; DO NOT EDIT.
#pragma once

#define FILE_VERSION 2
#define OLDEST_FILE_VERSION 1
#define PAGE_SIZE 4096
#define SHARED_ADDR 34007551049728
#define SHADOW_ADDR 34020435951616
#define SHADOW_SIZE 4294967296
#define HEAP_ADDR 34030502281216
#define HEAP_SIZE 2415919104
#define SHARED_FD 3
#define HEADER_TAG 1610637038
#define HEADER_ROOM 256
#define SYSCALL_MARK 83
#define RED_ZONE 128
#define DOOR_MAGIC 7814436273694075251
#define RECENT_BITS 10
#define CALLER_WAYS 4096
#define MOMENT_EARLY 0
#define MOMENT_ENTRY 1
#define MAX_CALLBACKS 256
#define ARM_OBSERVED 1
#define ARM_SOUND 2
#define ARM_QUIET 8
#define ARM_ALWAYS 4
#define ARM_CONCURRENT 16
#define ARM_HANDLED 32
#define HOOK_SHIFT 28
#define HOOK_ENTER 0
#define HOOK_TRIPWIRE 1
#define HOOK_JUMP 2
#define HOOK_FRONTIER 3
#define HOOK_TARGET 4
#define HOOK_DISARM 5
#define HOOK_COMPARE 6
#define HOOK_STRINGS 7
#define HOOK_VALUE 8
#define HOOK_THREAD 9
#define HOOK_HANDLER 10
#define HOOK_WAIT 11
#define LOADS_SHIFT 8
#define ACCESS_READ 0
#define ACCESS_WRITE 1
#define ACCESS_VECTOR 2
#define MAX_WRITABLE 64
#define MAX_OUTPUT 16777216
#define MAX_NOTICES 256
#define NOTICE_SIZE 500
#define MAX_SAMPLES 256
#define MAX_PROGRAMS 8
#define MAX_DAEMONS 4
#define MAX_PROCESSES 1024
#define REASON_DIED 40
#define REASON_DAEMON 41
#define NOTICE_DLOPEN 1
#define NOTICE_MISSED 2
#define NOTICE_EXEC 3
#define NOTICE_LEFT_ROOT 4
#define NOTICE_RESERVED 5
#define NOTICE_SOCKET 6
#define NOTICE_LISTENS 7
#define NOTICE_CONNECTS 8
#define MAX_INPUT_PARTS 16
#define MAX_MESSAGES 256
#define MAX_DATAGRAM 65507
#define MAX_WORD 100000
#define MAX_VARIABLE 255
#define MAX_SOCKET_PATH 107
#define MAX_ANSWER 256
#define SOCKET_NONE 0
#define SOCKET_TCP 1
#define SOCKET_UDP 2
#define SOCKET_UNIX 3
#define PEER_PORT 49152
#define SPARE_PORT 40000
#define CALL_MARK 8531341011774086927
#define HOST_MARK "sieverw-library-host:"
#define PRIVATE_ADDR 34011846017024
#define RUNTIME_ADDR 34016140984320
#define OWN_CALL 1936287094
#define VERSION1_FD 4
#define MOMENT_VERSION1 2
#define MAX_MODULES 512
#define MAX_BATCH 1024
#define MAX_EDGES 65536
#define MAX_PATCHES 262144
#define MAX_WAITS 4096
#define MAX_DETOURS 32768
#define MAX_COMPARES 16384
#define COMPARE_ROOM 65536
#define MAX_PATH 4096
#define OPERAND_SIZE 32
#define MAX_SLEPT 10000
#define IDLE_TICKS 1024
#define IDLE_MILLIS 500
#define PIPE_SIZE 65536
#define MAX_PIPE_SIZE 1048576
#define MAX_TARGETS 4096
#define VALUE_COUNTERS 3072
#define STEP_COUNTERS 1024
#define FIRST_STEP 7168
#define OWN_COUNTERS 8192
#define ARM_LIKELY 64
#define ARM_FOR_GROUP 128
#define HOOK_VARIANT 134217728
#define SIZE_OF_STRING 2147483646
#define SIZE_OF_WORDS 2147483647
#define HOOK_EXIT 12
#define HOOK_STEP 13
#define HOOK_ACCESS 14
#define HOOK_DEPTH 15
#define COMMAND_RUN 1
#define COMMAND_SNAPSHOT 2
#define SERVER_PROCESS 0
#define SNAPSHOT_PROCESS 1
#define PREFIX_PROCESS 2
#define PROCESSES 3
#define OPTION_LEARN 1
#define OPTION_TRACE 2
#define OPTION_SIGN 4
#define OPTION_REPEATS 8
#define STATUS_EXITED 0
#define STATUS_TRIPPED 1
#define STATUS_CRASHED 2
#define STATUS_TIMED_OUT 3
#define STATUS_UNSUPPORTED 4
#define STATUS_RUNNING 5
#define REASON_SYSCALL 1
#define REASON_THREAD 2
#define REASON_PROCESS 3
#define REASON_HANDLER 4
#define REASON_FILES 5
#define REASON_INPUT 6
#define REASON_MEMORY 7
#define REASON_LIBRARY 8
#define REASON_NO_PROC 9
#define REASON_KERNEL 10
#define REASON_STREAM 11
#define REASON_SHARED_MAP 12
#define REASON_LIMIT 13
#define REASON_PROC 14
#define REASON_AGAIN 15
#define FACT_NEW_COUNTS 1
#define FACT_NEW_EDGE 2
#define FACT_LOGGED 4
#define FACT_REACHED 8
#define FACT_TRACED 16
#define FACT_REFUSED_MEMORY 32
#define FACT_IDLE 64
#define FACT_CUT 128
#define FACT_OUTPUT_CUT 256
#define FACT_READ 512
#define FACT_PASSED 1024
#define PLACE_SHIFT 48
#define EDGE_CALL 0
#define EDGE_CALLBACK 1
#define EDGE_UNORDERED 2
#define EDGE_JUMP 3
#define EDGE_THREAD 4
#define EDGE_HANDLER 5
#define EDGE_FIRST_CALL 6

#ifndef __ASSEMBLER__
#include <stdint.h>

struct door {
  uint64_t magic;
  uint64_t unused[2];
  uint64_t attach;
  uint64_t image;
  uint64_t image_addr;
  uint64_t image_size;
  uint64_t start;
};
_Static_assert(sizeof(struct door) == 64, "C and Go disagree");

struct recent {
  uint64_t key;
  uint64_t word;
  uint64_t value;
  uint64_t unused;
};
_Static_assert(sizeof(struct recent) == 32, "C and Go disagree");

struct callback {
  uint64_t caller;
  uint64_t function;
  uint64_t word;
  uint64_t value;
};
_Static_assert(sizeof(struct callback) == 32, "C and Go disagree");

struct stub {
  uint64_t hook;
  uint64_t start;
  uint64_t unused[6];
  struct recent recents[1024];
  struct callback callbacks[256];
};
_Static_assert(sizeof(struct stub) == 41024, "C and Go disagree");

struct header {
  uint32_t start;
  uint32_t hook1;
  uint32_t hook3;
  uint32_t enter_hook;
  uint32_t heap_hook;
  uint32_t dlopen;
  uint32_t variables;
  uint32_t early;
  uint64_t id;
  uint64_t addr;
  uint64_t entry;
  uint64_t dynamic;
  uint64_t names;
  uint64_t original;
  uint64_t copy;
  uint64_t end;
  uint64_t state;
  uint64_t caches;
  uint64_t counters;
  uint64_t stubs;
  uint64_t state_end;
  uint64_t heap_checks;
};
_Static_assert(sizeof(struct header) == 144, "C and Go disagree");

struct state {
  uint64_t length;
  uint32_t armed;
  uint32_t idle;
};
_Static_assert(sizeof(struct state) == 16, "C and Go disagree");

struct inode {
  uint64_t device;
  uint64_t number;
};
_Static_assert(sizeof(struct inode) == 16, "C and Go disagree");

struct output_record {
  uint32_t mode;
  uint32_t path_size;
  uint32_t size;
};
_Static_assert(sizeof(struct output_record) == 12, "C and Go disagree");

struct notice {
  uint64_t addr;
  uint32_t kind;
  uint8_t text[500];
};
_Static_assert(sizeof(struct notice) == 512, "C and Go disagree");

struct program_files {
  uint8_t copy[4096];
  uint8_t original[4096];
  uint8_t libraries[4096];
  uint32_t module;
  uint32_t module_count;
};
_Static_assert(sizeof(struct program_files) == 12296, "C and Go disagree");

struct launch {
  struct program_files programs[8];
  uint32_t program_count;
  uint32_t follows_exec;
  uint32_t execs;
  uint32_t daemons;
  uint64_t resident_limit;
};
_Static_assert(sizeof(struct launch) == 98392, "C and Go disagree");

struct sightings {
  uint32_t serving;
  uint32_t execs;
  uint32_t death;
  uint32_t keeper;
  uint32_t notice_count;
  uint32_t sample_count;
  uint64_t samples[256];
  struct notice notices[256];
  uint32_t told[1024];
};
_Static_assert(sizeof(struct sightings) == 137240, "C and Go disagree");

struct word {
  uint32_t argument;
  uint8_t name[256];
};
_Static_assert(sizeof(struct word) == 260, "C and Go disagree");

struct answer {
  uint32_t size;
  uint8_t bytes[256];
};
_Static_assert(sizeof(struct answer) == 260, "C and Go disagree");

struct channel {
  uint32_t word_count;
  uint32_t file_count;
  uint32_t has_main;
  struct word words[16];
  uint8_t files[16][4096];
  uint32_t socket;
  uint32_t port;
  uint8_t path[108];
  struct answer links;
  struct answer addresses;
};
_Static_assert(sizeof(struct channel) == 70344, "C and Go disagree");

struct session {
  uint32_t prefix;
  uint32_t moves;
  uint32_t is_over;
  uint32_t is_client;
};
_Static_assert(sizeof(struct session) == 16, "C and Go disagree");

struct run {
  uint32_t offset;
  uint32_t size;
  uint32_t status;
  uint32_t code;
  uint32_t detail;
  uint32_t facts;
  uint32_t handled;
  uint32_t trace_start;
  uint32_t trace_size;
  uint32_t slept;
  uint32_t output_start;
  uint32_t output_size;
  uint32_t compare_start;
  uint32_t compare_count;
  uint64_t length;
  uint64_t cycles;
  uint64_t signature;
  uint64_t places[4];
};
_Static_assert(sizeof(struct run) == 112, "C and Go disagree");

struct edge {
  uint64_t kind;
  uint64_t from;
  uint64_t to;
};
_Static_assert(sizeof(struct edge) == 24, "C and Go disagree");

struct patch {
  uint64_t place;
  uint8_t bytes[7];
  uint8_t size;
};
_Static_assert(sizeof(struct patch) == 16, "C and Go disagree");

struct detour {
  uint64_t start;
  uint64_t end;
};
_Static_assert(sizeof(struct detour) == 16, "C and Go disagree");

struct compare {
  uint32_t site;
  uint8_t size;
  uint8_t length;
  uint16_t visit;
  uint8_t a[32];
  uint8_t b[32];
};
_Static_assert(sizeof(struct compare) == 72, "C and Go disagree");

struct tally {
  uint32_t run;
  uint16_t visits;
  uint16_t logged;
};
_Static_assert(sizeof(struct tally) == 8, "C and Go disagree");

struct slot {
  uint64_t id;
  uint64_t state;
  uint64_t stubs;
  uint64_t first_counter;
  uint64_t hook;
  uint64_t recents;
};
_Static_assert(sizeof(struct slot) == 48, "C and Go disagree");

struct setup {
  uint64_t size;
  uint64_t inputs;
  uint64_t traces;
  uint64_t virgin;
  uint64_t counters;
  uint64_t edge_set;
  uint64_t outputs;
  uint64_t accepted;
  uint32_t trace_limit;
  uint32_t edge_set_mask;
  uint32_t module_count;
  uint32_t counter_count;
  uint32_t uses_stdin;
  uint32_t fixed_clock;
  uint32_t serve_early;
  uint32_t no_keys;
  uint32_t piped_stdin;
  uint32_t unused;
  uint32_t output_size;
  uint32_t writable_count;
  struct inode streams[2];
  struct inode writable[64];
  uint8_t input_path[4096];
  uint8_t folder[4096];
  uint8_t temporary[4096];
  struct slot modules[512];
  struct launch launch;
  struct channel channel;
};
_Static_assert(sizeof(struct setup) == 206768, "C and Go disagree");

struct control {
  struct door door;
  struct setup setup;
  uint32_t doorbell[3];
  uint32_t replies;
  uint32_t command;
  uint32_t starting_ids[3];
  uint32_t snapshot_ids[3];
  struct session session;
  uint32_t padding;
  uint32_t count;
  uint32_t done;
  uint32_t options;
  uint32_t arm;
  uint32_t timeout_millis;
  uint32_t current;
  uint32_t patch_version;
  uint32_t patch_count;
  uint32_t edge_count;
  uint32_t compare_count;
  uint32_t trace_used;
  uint32_t records_per_site;
  uint32_t start_limit_millis;
  uint32_t start_millis;
  uint32_t constructors_made_threads;
  uint32_t slept_millis;
  uint32_t cut_micros;
  uint32_t enough_targets;
  uint32_t output_used;
  uint32_t has_leftovers;
  struct sightings seen;
  uint8_t loaded[512];
  uint8_t waits[4096];
  uint32_t detour_count;
  uint32_t detour_version;
  struct detour detours[32768];
  struct run runs[1024];
  struct tally tallies[65536];
  uint32_t compare_seen[32768];
  struct edge edges[65536];
  struct compare compares[65536];
  struct patch patches[262144];
};
_Static_assert(sizeof(struct control) == 12128928, "C and Go disagree");
#endif
