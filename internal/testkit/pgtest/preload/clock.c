// Preloaded into a PostgreSQL under test, this shifts its time of day by the number of
// seconds in the file that CLOCK_OFFSET_FILE names.
//
// PostgreSQL reads the clock in signal handlers, so nothing here may lock or allocate.
// libfaketime does both, and hangs a backend now and then.

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static const int64_t no_offset = 0;
static const volatile int64_t *offset = &no_offset;

__attribute__((constructor)) static void map_offset(void) {
	int file = open(getenv("CLOCK_OFFSET_FILE"), O_RDONLY);
	void *mapped = mmap(NULL, sizeof *offset, PROT_READ, MAP_SHARED, file, 0);
	if (mapped == MAP_FAILED) {
		abort();
	}
	close(file);
	offset = mapped;
}

int clock_gettime(clockid_t clock, struct timespec *now) {
	int result = syscall(SYS_clock_gettime, clock, now);
	if (result == 0 && clock == CLOCK_REALTIME) {
		now->tv_sec += *offset;
	}
	return result;
}

int gettimeofday(struct timeval *restrict now, void *restrict zone) {
	(void)zone;
	struct timespec exact;
	int result = clock_gettime(CLOCK_REALTIME, &exact);
	now->tv_sec = exact.tv_sec;
	now->tv_usec = exact.tv_nsec / 1000;
	return result;
}

time_t time(time_t *now) {
	struct timespec exact;
	clock_gettime(CLOCK_REALTIME, &exact);
	if (now != NULL) {
		*now = exact.tv_sec;
	}
	return exact.tv_sec;
}
