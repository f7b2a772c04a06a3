/* An Uno in simavr, as a library: its pins and its UART, a slice of time at a call. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "avr_extint.h"
#include "avr_ioport.h"
#include "avr_uart.h"
#include "sim_avr.h"
#include "sim_elf.h"

#define CYCLES_PER_US 16
#define QUEUE 65536
enum { DDRB = 0x24, PORTB = 0x25, TCCR1A = 0x80, ICR1 = 0x86, OCR1A = 0x88, OCR1B = 0x8A };
enum { ENABLE = 1, PWM_PINS = 6, LAMP = 32, BOTH_COMPARE_OUTPUTS = 0xA0 };

typedef struct Uno Uno;

typedef struct {
    Uno *uno;
    char port;
    uint8_t shift, levels;
    int32_t count, target;
    avr_cycle_count_t spacing;
} Encoder;

struct Uno {
    avr_t *avr;
    Encoder cart, pole;
    uint8_t to_chip[QUEUE], from_chip[QUEUE];
    uint16_t head, tail, sent;
    int uart_full;
    avr_cycle_count_t end;
};

static void no_sleep(avr_t *avr, avr_cycle_count_t cycles) { (void)avr, (void)cycles; }

static void no_log(avr_t *avr, const int level, const char *format, va_list values) {
    (void)avr, (void)level, (void)format, (void)values;
}

/* Pull-ups would override what is injected, unless it is also set as the external level. */
static void set_pins(Encoder *wires, uint8_t mask, uint8_t levels) {
    avr_t *avr = wires->uno->avr;
    wires->levels = (wires->levels & ~mask) | (levels & mask);
    avr_ioport_external_t external = {wires->port, 0xFC | (wires->port == 'C' ? 3 : 0), wires->levels};
    avr_ioctl(avr, AVR_IOCTL_IOPORT_SET_EXTERNAL(wires->port), &external);
    for (int pin = 0; pin < 8; pin++) {
        if (!(mask >> pin & 1)) continue;
        avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ(wires->port), pin), levels >> pin & 1);
    }
}

static void show_count(Encoder *encoder) {
    static const uint8_t gray[] = {0, 1, 3, 2};
    set_pins(encoder, 3 << encoder->shift, gray[encoder->count & 3] << encoder->shift);
}

static avr_cycle_count_t next_edge(avr_t *avr, avr_cycle_count_t when, void *param) {
    Encoder *encoder = param;
    (void)avr;
    if (encoder->count == encoder->target) return 0;
    encoder->count += encoder->target > encoder->count ? 1 : -1;
    show_count(encoder);
    return when + encoder->spacing;
}

static void turn_to(Encoder *encoder, int32_t target, avr_cycle_count_t cycles) {
    avr_t *avr = encoder->uno->avr;
    encoder->target = target;
    if (target == encoder->count) return;
    encoder->spacing = cycles / labs(target - encoder->count) + 1;
    avr_cycle_timer_register(avr, encoder->spacing / 2 + 1, next_edge, encoder);
}

static void feed_uart(Uno *uno) {
    avr_irq_t *input = avr_io_getirq(uno->avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_INPUT);
    while (!uno->uart_full && uno->head != uno->tail) avr_raise_irq(input, uno->to_chip[uno->head++]);
}

static void on_uart(avr_irq_t *irq, uint32_t value, void *param) {
    Uno *uno = param;
    if (irq->irq == UART_IRQ_OUTPUT) uno->from_chip[uno->sent++] = (uint8_t)value;
    if (irq->irq == UART_IRQ_OUT_XOFF) uno->uart_full = (int)value;
}

static avr_cycle_count_t wake(avr_t *avr, avr_cycle_count_t when, void *param) {
    (void)avr, (void)when, (void)param;
    return 0;
}

static uint16_t word_at(const Uno *uno, int address) {
    return uno->avr->data[address] | uno->avr->data[address + 1] << 8;
}

Uno *uno_open(const char *elf) {
    elf_firmware_t firmware = {0};
    uint32_t no_echo_and_no_sleep = 0;
    avr_global_logger_set(no_log);
    if (elf_read_firmware(elf, &firmware)) return NULL;
    Uno *uno = calloc(1, sizeof *uno);
    avr_t *avr = uno->avr = avr_make_mcu_by_name("atmega328p");
    avr_init(avr);
    firmware.frequency = CYCLES_PER_US * 1000000;
    avr_load_firmware(avr, &firmware);
    avr->sleep = no_sleep;
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_echo_and_no_sleep);
    for (int irq = UART_IRQ_OUTPUT; irq < UART_IRQ_COUNT; irq++) {
        avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), irq), on_uart, uno);
    }
    uno->cart = (Encoder){.uno = uno, .port = 'D', .shift = 2};
    uno->pole = (Encoder){.uno = uno, .port = 'C', .shift = 0};
    return uno;
}

/* As the reset button does: the EEPROM keeps. Counts are from here on. */
void uno_reset(Uno *uno) {
    avr_reset(uno->avr);
    /* Or simavr polls a low D2 or D3 at every cycle, for interrupts that the sketch leaves off. */
    for (int line = 0; line < 2; line++) avr_extint_set_strict_lvl_trig(uno->avr, line, 0);
    uno->head = uno->tail = uno->sent = uno->uart_full = 0;
    uno->cart.count = uno->pole.count = 0;
    uno->end = uno->avr->cycle;
    show_count(&uno->cart);
    show_count(&uno->pole);
}

void uno_write(Uno *uno, const uint8_t *bytes, int count) {
    while (count--) uno->to_chip[uno->tail++] = *bytes++;
}

/* Run while the encoders turn evenly to these counts. Return how many bytes the chip sent. */
int uno_run(Uno *uno, int microseconds, int32_t cart, int32_t pole, int switches, uint8_t *out) {
    avr_t *avr = uno->avr;
    avr_cycle_count_t cycles = (avr_cycle_count_t)microseconds * CYCLES_PER_US;
    set_pins(&uno->cart, 0x70, (uint8_t)(switches << 4));
    turn_to(&uno->cart, cart, cycles);
    turn_to(&uno->pole, pole, cycles);
    feed_uart(uno);
    uno->end += cycles;
    if (uno->end > avr->cycle) avr_cycle_timer_register(avr, uno->end - avr->cycle, wake, uno);
    while (avr->cycle < uno->end) {
        if (avr_run(avr) >= cpu_Done) return -1;
    }
    int count = uno->sent;
    memcpy(out, uno->from_chip, count);
    uno->sent = 0;
    return count;
}

int uno_enabled(const Uno *uno) { return uno->avr->data[DDRB] & uno->avr->data[PORTB] & ENABLE; }

int uno_lamp(const Uno *uno) { return uno->avr->data[PORTB] & LAMP; }

/* In ten-thousandths, as the driver's two inputs get it. */
int uno_duty(const Uno *uno) {
    const uint8_t *data = uno->avr->data;
    if ((data[DDRB] & PWM_PINS) != PWM_PINS || (data[TCCR1A] & 0xF0) != BOTH_COMPARE_OUTPUTS) return 0;
    return word_at(uno, ICR1) ? (word_at(uno, OCR1A) - word_at(uno, OCR1B)) * 10000 / word_at(uno, ICR1) : 0;
}

/* Send the main loop into an endless jump, with interrupts still on. */
void uno_hang(Uno *uno) {
    avr_t *avr = uno->avr;
    const avr_flashaddr_t unused = 0x7000;
    while (avr->state != cpu_Sleeping) avr_run(avr);
    avr->flash[unused] = 0xFF;
    avr->flash[unused + 1] = 0xCF;
    avr->pc = unused;
}

/* Make both of the cart's channels change at once, as edges that come too fast do. */
void uno_skip_edge(Uno *uno) {
    uno->cart.count += 2;
    show_count(&uno->cart);
}
